//! Answers an admission review: takes the verdict, applies the mode, and records what happened.

mod decision;
mod gate;
mod journal;
mod lanes;
mod message;
mod own_objects;
mod patch;
mod refused_uninstalls;
mod response;
mod searches;

#[cfg(test)]
mod tests;

#[cfg(any(test, fuzzing))]
pub use decision::Decision;
pub use gate::Gate;
pub use journal::Journal;
pub use own_objects::{ANSWERED, CHECK_KEY, GUARDS_MORE, OwnObject, OwnObjects};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Webhook {
    Mutate,
    Validate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Undeclared,
    Allowed,
    Audited,
    Annotated,
    Rejected,
    Error,
}

/// A review that gets no verdict. The API server then follows the webhook's `failurePolicy`.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// serde's own message may quote a value, so only its position is passed on.
    #[error("not an admission.k8s.io/v1 AdmissionReview, or an object past 128 levels or 1,000,000 values (line {}, column {})", .0.line(), .0.column())]
    Malformed(#[from] serde_json::Error),
    #[error("the body is not UTF-8")]
    NotText,
    #[error("too many costly reviews are waiting")]
    Busy,
    #[error("internal error")]
    Internal,
}

impl Webhook {
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

impl Outcome {
    pub const ALL: [Self; 6] =
        [Self::Undeclared, Self::Allowed, Self::Audited, Self::Annotated, Self::Rejected, Self::Error];

    pub fn name(self) -> &'static str {
        match self {
            Self::Undeclared => "undeclared",
            Self::Allowed => "allowed",
            Self::Audited => "audited",
            Self::Annotated => "annotated",
            Self::Rejected => "rejected",
            Self::Error => "error",
        }
    }
}
