//! `adopt --write`: makes the change in a checkout, and prints the diff.

use std::path::PathBuf;

use anyhow::{Context, bail};

use crate::adopt::{Adoption, LeftOut, Manifest, Why};
use crate::applier::{ManagingApplier, Session};
use crate::cli::connect::Loaded;
use crate::cli::{Exit, print, remark};
use crate::declared::Provenance;
use crate::kubernetes::ObjectName;
use crate::text::{count, one_line, some_of};
use crate::write_back::{self, Checkout, Deployer, Neighbours, Workbench};

pub struct Writing<'w> {
    pub session: Session<'w>,
    pub loaded: &'w Loaded,
    pub checkout: &'w Checkout,
    pub value_files: &'w [PathBuf],
}

impl Writing<'_> {
    pub async fn drift(
        &self,
        object: &ObjectName,
        provenance: &Provenance,
        chain: &[ManagingApplier],
        adoption: Adoption,
    ) -> anyhow::Result<Exit> {
        let Loaded { snapshot, owners, .. } = self.loaded;
        // These two are limits of a printed patch. The render decides here.
        let is_left_out =
            |field: &&LeftOut| field.why != Why::NotKnown && field.path != crate::adopt::WHOLE_LIST;
        let left_out = Vec::from_iter(adoption.left_out.iter().filter(is_left_out));
        let refusal = left_out.iter().find(|field| field.why.is_refusal());
        let edits = adoption.edits.map(|edits| edits.writable());
        if edits.as_ref().map_or(adoption.entries.is_empty(), |edits| edits.paths().next().is_none()) {
            return super::nothing_to_adopt(object, &left_out);
        }
        let listed = snapshot
            .config
            .sources
            .iter()
            .find(|source| provenance.applied.is_none() && source.name == provenance.source);
        let deployer = match (listed, provenance.release().filter(|_| !provenance.is_from_git())) {
            (Some(source), _) => Deployer::Listed(source.clone()),
            (_, Some(release)) => {
                let mut known = owners.releases.all();
                let key = known
                    .find(|known| (&known.key.name, &known.namespace) == (&release.name, &release.namespace));
                let record = key.zip(release.revision).map(|(known, revision)| known.key.record(revision));
                Deployer::Release(
                    record.with_context(|| format!("the record of {provenance} cannot be read"))?,
                    self.value_files,
                )
            }
            _ if !provenance.is_from_git() => Deployer::ByHand,
            _ => Deployer::Owners(chain),
        };
        let mut bench = Workbench::new(Some(self.checkout), snapshot).await?;
        bench.neighbours = Neighbours::read(self.session, owners, self.checkout, chain.first()).await;
        match &edits {
            Some(edits) => write_back::adopt(&mut bench, self.session, deployer, edits).await?,
            None => write_back::adopt_deletion(&mut bench, self.session, deployer, object).await?,
        }
        let next = format!(", then: driftgate break-glass {} --close", object.arguments());
        self.finish(&bench, object, refusal.map_or("", |_| ", but for what is left out"), &next).await?;
        left_out.iter().copied().for_each(super::tell_left_out);
        Ok(Exit::of(0, usize::from(refusal.is_some())))
    }

    pub async fn unmanaged(&self, object: &ObjectName, manifest: &Manifest) -> anyhow::Result<Exit> {
        if !manifest.left_out.is_empty() {
            let paths = some_of(manifest.left_out.iter().map(|field| &field.path));
            bail!(
                "{paths} of {object} holds a credential, which is never written; move it to a Secret first"
            );
        }
        let Loaded { snapshot, owners, .. } = self.loaded;
        let mut bench = Workbench::new(Some(self.checkout), snapshot).await?;
        write_back::add_unmanaged(&mut bench, self.session, (snapshot, owners), object, &manifest.tree)
            .await?;
        self.finish(&bench, object, "", ", and its applier will take it over.").await.map(|()| Exit::Clean)
    }

    async fn finish(
        &self,
        bench: &Workbench<'_>,
        object: &ObjectName,
        except: &str,
        next: &str,
    ) -> anyhow::Result<()> {
        let changes = bench.changes();
        if changes.is_empty() {
            remark(format_args!("The checkout already declares {object} as the cluster has it{except}."));
            return Ok(());
        }
        self.checkout.write(&changes).await?;
        print(&bench.diff())?;
        let files = count(changes.len(), "file");
        remark(format_args!(
            "Wrote {files}, and the render now matches the cluster{except}. Commit and push{next}"
        ));
        bench.remarks.iter().for_each(|line| remark(format_args!("warning: {}", one_line(line))));
        Ok(())
    }
}
