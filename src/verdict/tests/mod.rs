mod break_glass;
mod controllers;
mod listed;
mod modes;
mod shapes;
mod suggestions;

use serde_json::{Value, json};

use crate::declared::Snapshot;
use crate::fixture::{config, offences, review, scan, snapshot, value};

const PERSON: &str = "dev";
const ROBOT: &str = "system:serviceaccount:tools:bot";
const NONE: [&str; 0] = [];

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: ";
const POOL: &str = "apiVersion: example.com/v1\nkind: Pool\nmetadata: {name: a}\nspec: ";
const POOL_DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: swarms.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pool, plural: swarms}
  versions:
    - name: v1
      served: true
      subresources: {scale: {specReplicasPath: .spec.size}}
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                tier: {default: standard}
                zones: {x-kubernetes-list-type: set}
                routes:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [host, path]
                  items: {properties: {path: {default: /}}}
";

/// One declared object, whose versions are given by their `spec`.
struct World(&'static str, Snapshot);

impl World {
    fn new(settings: &str, head: &'static str, spec: &str) -> Self {
        Self(head, snapshot(&config(settings), &format!("{head}{spec}")).unwrap())
    }

    fn object(&self, spec: &str) -> Value {
        value(&format!("{}{spec}", self.0)).unwrap()
    }

    fn update(&self, user: &str, old: &str, new: &str) -> Vec<String> {
        offences(&self.1, &review(user, Some(&self.object(old)), Some(&self.object(new))))
    }

    fn create(&self, user: &str, new: &str) -> Vec<String> {
        offences(&self.1, &review(user, None, Some(&self.object(new))))
    }

    fn scale(&self, resource: &str, from: i64, to: i64) -> Vec<String> {
        let scale = |replicas| json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "a"}, "spec": {"replicas": replicas}});
        let mut review = review(PERSON, Some(&scale(from)), Some(&scale(to)));
        review["request"]["subResource"] = "scale".into();
        review["request"]["resource"] =
            json!({"group": "example.com", "version": "v1", "resource": resource});
        offences(&self.1, &review)
    }

    /// What a scan calls drift, when `manager` owns `fields` of the spec.
    fn scan(&self, spec: &str, manager: &str, fields: Value) -> Vec<String> {
        let mut live = self.object(spec);
        live["metadata"]["managedFields"] =
            json!([{"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": fields}}]);
        scan(&self.1, &live).drift.into_iter().map(|field| field.finding.path).collect()
    }
}
