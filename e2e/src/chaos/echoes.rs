//! Objects that were rightly deleted, and then made again by an apply of an earlier commit that
//! was still under way. Nothing can call that off, and no wanted object was lost.

use std::collections::BTreeSet;

use super::history::Id;

#[derive(Default)]
pub(super) struct Echoes {
    /// By the last commit.
    wanted: BTreeSet<Id>,
    /// Deleted while not wanted, and not wanted since.
    retired: BTreeSet<Id>,
    uids: BTreeSet<String>,
}

impl Echoes {
    pub(super) fn pushed(&mut self, wanted: BTreeSet<Id>) {
        self.retired.retain(|id| !wanted.contains(id));
        self.wanted = wanted;
    }

    pub(super) fn contains(&self, uid: &str) -> bool {
        self.uids.contains(uid)
    }

    pub(super) fn deleted(&mut self, id: &Id) {
        if !self.wanted.contains(id) {
            self.retired.insert(id.clone());
        }
    }

    pub(super) fn seen(&mut self, id: &Id, uid: &str) {
        if self.retired.contains(id) {
            self.uids.insert(uid.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::history::Kind;
    use super::*;

    #[test]
    fn only_what_went_and_came_back_while_unwanted_is_an_echo() {
        let (id, mut echoes) = (Kind::Secret.named("s"), Echoes::default());
        echoes.pushed([id.clone()].into());
        echoes.deleted(&id);
        echoes.pushed([].into());
        echoes.seen(&id, "after a wrong deletion");
        echoes.deleted(&id);
        echoes.seen(&id, "echo");
        echoes.deleted(&id);
        echoes.pushed([id.clone()].into());
        echoes.seen(&id, "wanted again");
        assert_eq!(echoes.uids, ["echo".to_owned()].into());
    }
}
