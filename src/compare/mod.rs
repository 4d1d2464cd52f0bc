//! Compares what git declares with an object from the cluster. Pure: no I/O, clock or metrics.
//!
//! ```text
//!   git ─────┐
//!   live ────┼─> walk (pairing lists, asking `KindSchema`) ─> each difference, as it is found
//!   old ─ ─ ─┘   optional: tells which differences a request wrote
//! ```
//!
//! Nothing is collected, so a write with a million differences takes no more memory than its trees.
//! A difference is a fact about two trees. Whether it is drift is for `verdict` to say.

mod effort;
pub mod exact;
mod lists;
mod order;
mod pairing;
pub mod projection;
mod references;
mod scalar;
mod similarity;
mod walk;

use serde::Serialize;

use crate::json::{Json, Path};
use crate::kubernetes::KindSchema;
pub use scalar::is_default;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Changed,
    Removed,
    Added,
    /// A list entry is out of git's order.
    Moved,
}

/// How a difference may have come about without anybody meaning it. Who wrote it decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ambiguity {
    /// In a custom resource, a zero value is on one side and nothing on the other, as a program's types leave it.
    ZeroValue,
    /// Git has `""` or a placeholder, which may be meant for an operator to fill.
    Placeholder,
    /// Git is silent, and a controller may fill it in.
    ControllerFilled,
    /// Git is silent, and the server picks a value if it is sent none.
    ServerAllocated,
    /// Git has a blank such as `nodePort: 0`, which the cluster fills in. The applier then manages that value.
    BlankInGit,
    /// A default that depends on a field which has drifted, as `imagePullPolicy` depends on the image tag.
    DependentDefault,
    /// Git's image with a digest appended, as policy webhooks pin it.
    PinnedDigest,
}

#[derive(Debug, Clone, Copy)]
pub struct Difference<'a> {
    pub change: Change,
    pub declared: Option<&'a Json<'a>>,
    pub live: Option<&'a Json<'a>>,
    /// Git says otherwise, rather than nothing.
    pub contradicts_git: bool,
    /// The old object differs from the live one here. Always so when there is no old object.
    pub written: bool,
    /// The old object agreed with git here.
    pub was_in_sync: bool,
    /// An addition that the server may have filled in along with what is around it.
    pub may_be_default: bool,
    pub ambiguity: Option<Ambiguity>,
    /// Why it is a difference in spelling only. Those are reported only when explaining.
    pub set_aside: Option<&'static str>,
}

impl<'a> Difference<'a> {
    /// One that is taken as written, over a value that was as git has it.
    pub fn new(change: Change, declared: Option<&'a Json<'a>>, live: Option<&'a Json<'a>>) -> Self {
        let contradicts_git = declared.is_some();
        Self {
            change,
            declared,
            live,
            contradicts_git,
            written: true,
            was_in_sync: true,
            may_be_default: false,
            ambiguity: None,
            set_aside: None,
        }
    }
}

/// What the walk should do after a difference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Continue,
    /// Pass over the rest of what lies at the first so many steps of the path.
    Leave(usize),
    Stop,
}

/// Is told of each difference, and its path.
pub type Visitor<'v, 'a> = &'v mut dyn FnMut(&Path<'a>, &Difference<'a>) -> Next;

/// What to compare.
#[derive(Clone, Copy)]
pub struct Compare<'a> {
    pub schema: KindSchema<'a>,
    pub git: &'a Json<'a>,
    pub live: &'a Json<'a>,
    pub old: Option<&'a Json<'a>>,
    /// Skip all that is the same in `old` and `live`, which for most writes is nearly everything.
    pub only_written: bool,
    pub explain: bool,
}

impl<'a> Compare<'a> {
    pub fn new(schema: KindSchema<'a>, git: &'a Json<'a>, live: &'a Json<'a>) -> Self {
        Self { schema, git, live, old: None, only_written: false, explain: false }
    }

    pub fn run(self, visitor: Visitor<'_, 'a>) {
        walk::Walk::run(self, visitor)
    }

    /// Whether any difference is `wanted`.
    pub fn any(self, wanted: impl Fn(&Path<'a>, &Difference<'a>) -> bool) -> bool {
        let mut is_found = false;
        self.run(&mut |path, difference| {
            is_found |= wanted(path, difference);
            if is_found { Next::Stop } else { Next::Continue }
        });
        is_found
    }
}

/// Why git's value cannot be known. It stands in the declared tree in the value's place, as a
/// string that no manifest holds, and equals anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknowable {
    Encrypted,
    Placeholder,
    Random,
}

impl Unknowable {
    pub const ALL: [Self; 3] = [Self::Encrypted, Self::Placeholder, Self::Random];

    pub fn name(self) -> &'static str {
        match self {
            Self::Encrypted => "encrypted",
            Self::Placeholder => "placeholder",
            Self::Random => "random",
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Encrypted => "encrypted with SOPS",
            Self::Placeholder => "holds a ${VAR} that the source gives no value",
            Self::Random => "differs each time the chart is rendered",
        }
    }

    pub fn marker(self) -> String {
        format!("\0{}", self.name())
    }

    pub fn of(value: &Json<'_>) -> Option<Self> {
        let name = value.text()?.strip_prefix('\0')?;
        Self::ALL.into_iter().find(|why| why.name() == name)
    }
}

#[cfg(test)]
mod tests;
