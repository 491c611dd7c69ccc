//! Deliveries in the order of their ids.
//!
//! A disposition names a range of ids, and may cover any number that are settled already. To cost
//! only what it releases, it must find the first unsettled id in the range quickly, and then walk
//! from there. A ring indexed by id would be simpler, but one old delivery would pin every slot
//! after it, and fixed storage of ten entries would not hold a window of ten.
//!
//! So the deliveries are the leaves of a crit-bit tree, and the leaves are also a linked list.
//! Between each two neighbouring leaves stands one branch. It holds the roundest id that parts
//! them, which is the one that ends in the most zero bits:
//!
//! ```text
//!              (8)               leaves 5, 6, 7 and 12
//!             /   \              6 = 0110 parts 5 from 6
//!           (6)    12            7 = 0111 parts 6 from 7
//!          /   \                 8 = 1000 parts 7 from 12
//!         5    (7)
//!             /   \
//!            6     7
//! ```
//!
//! The invariants are:
//! 1. Ids only rise, and all lie within 2^32 of the oldest, so they compare as distances from it.
//! 2. A branch's id is above every leaf on its earlier side, and at most any on its later side.
//! 3. A branch is rounder than every branch below it, so no path is longer than an id has bits.
//!
//! A new id is the latest, so its branch goes on the tree's right edge, as far up as invariant 3
//! demands. Like a binary counter's carry, that is a constant distance on average. Removing a leaf
//! removes its parent too, and its sibling moves up, which keeps all three with no rebalancing.
//!
//! A delivery costs one leaf and one branch wherever its neighbours are, so any number of trees
//! can share one storage. A connection has one for each direction of each session.

use super::index::{Index, NONE, size};
use crate::storage::{Slot, Slots};
use crate::{Disposition, ReceiverSettleMode, Serial, Storage, Untracked, ViolationKind};

/// One delivery.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub(crate) id: Serial,
    /// A number of the caller's, by which it finds the rest.
    pub(crate) owner: u32,
    pub(crate) mode: ReceiverSettleMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Node {
    id: Serial,
    owner: u32,
    /// A leaf's settle mode, and `None` in a branch.
    mode: Option<ReceiverSettleMode>,
    /// The branch above. In a vacant node, the next vacant one.
    parent: Index,
    /// A branch's children, or a leaf's neighbours.
    earlier: Index,
    later: Index,
}

impl Node {
    const VACANT: Self = Self {
        id: Serial::new(0),
        owner: 0,
        mode: None,
        parent: NONE,
        earlier: NONE,
        later: NONE,
    };
}

impl Slot for [Node; 2] {
    const VACANT: Self = [Node::VACANT; 2];
}

/// One tree's ends. Its nodes are in a [`Forest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tree {
    root: Index,
    oldest: Index,
    newest: Index,
}

impl Tree {
    pub(crate) const EMPTY: Self = Self {
        root: NONE,
        oldest: NONE,
        newest: NONE,
    };
}

/// A walk over the deliveries in a range of ids, oldest first. The one that it has just given may
/// be removed on the way.
pub(crate) struct Walk {
    at: Index,
    /// The ids being walked: the first, and how many follow it.
    run: (Serial, u32),
    later_run: Option<(Serial, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Forest<S: Storage> {
    nodes: S::Slots<[Node; 2]>,
    /// The nodes from here on have never been used.
    fresh: Index,
    vacant: Index,
}

impl<S: Storage> Forest<S> {
    pub(crate) const NEW: Self = Self {
        nodes: Slots::NEW,
        fresh: 0,
        vacant: NONE,
    };

    /// Makes room for `len` deliveries, over all trees.
    #[inline]
    #[must_use]
    pub(crate) fn grow_to(&mut self, len: usize) -> bool {
        self.nodes.grow_to(len)
    }

    #[inline]
    pub(crate) fn leaf(&self, at: Index) -> Option<Leaf> {
        let Node {
            id, owner, mode, ..
        } = *self.node(at);
        mode.map(|mode| Leaf { id, owner, mode })
    }

    #[inline]
    pub(crate) fn find(&self, tree: &Tree, id: Serial) -> Option<Leaf> {
        self.leaf(self.seek(tree, (id, 0)))
            .filter(|leaf| leaf.id == id)
    }

    pub(crate) fn walk_all(&self, tree: &Tree) -> Walk {
        Walk {
            at: tree.oldest,
            run: (Serial::new(0), u32::MAX),
            later_run: None,
        }
    }

    /// The walk over a disposition's range (section 2.7.6).
    #[inline]
    pub(crate) fn walk(
        &self,
        tree: &Tree,
        disposition: &Disposition<'_>,
    ) -> Result<Walk, ViolationKind> {
        let first = disposition.first;
        let last = disposition.last.unwrap_or(first);
        let span = last.since(first);
        if span > Serial::MAX_DISTANCE {
            return Err(ViolationKind::BackwardRange { first, last });
        }
        // Once the ids in use reach over 2^31, one range can hold both the newest and the oldest.
        // Cutting it at the oldest leaves two runs that each cover neighbours.
        let before_oldest = self.node(tree.oldest).id.since(first);
        let cut = if before_oldest <= span {
            before_oldest
        } else {
            0
        };
        let run = (first.plus(cut), span.saturating_sub(cut));
        Ok(Walk {
            at: self.seek(tree, run),
            run,
            later_run: cut.checked_sub(1).map(|span| (first, span)),
        })
    }

    #[inline]
    pub(crate) fn next(&self, tree: &Tree, walk: &mut Walk) -> Option<(Index, Leaf)> {
        loop {
            let (at, (first, span)) = (walk.at, walk.run);
            if let Some(leaf) = self.leaf(at).filter(|leaf| leaf.id.since(first) <= span) {
                walk.at = self.node(at).later;
                return Some((at, leaf));
            }
            walk.run = walk.later_run.take()?;
            walk.at = self.seek(tree, walk.run);
        }
    }

    /// The oldest leaf that can lie in a run.
    fn seek(&self, tree: &Tree, (first, span): (Serial, u32)) -> Index {
        let origin = self.node(tree.oldest).id;
        if origin.since(first) <= span {
            return tree.oldest;
        }
        let wanted = first.since(origin);
        let mut at = tree.root;
        while at != NONE {
            let node = self.node(at);
            let offset = node.id.since(origin);
            at = match node.mode {
                Some(_) => return if offset < wanted { node.later } else { at },
                None if wanted < offset => node.earlier,
                None => node.later,
            };
        }
        NONE
    }

    /// Whether `id` keeps invariant 1.
    #[inline]
    pub(crate) fn check_order(&self, tree: &Tree, id: Serial) -> Result<(), Untracked> {
        let (oldest, newest) = (self.node(tree.oldest).id, self.node(tree.newest).id);
        // The last test refuses an id that has come all the way round to the oldest.
        if tree.newest == NONE || (id.is_after(newest) && id.since(oldest) > newest.since(oldest)) {
            return Ok(());
        }
        Err(Untracked::OutOfOrder {
            delivery_id: id,
            newest,
        })
    }

    /// Adds a delivery that is in order, and for which room has been made.
    pub(crate) fn push(&mut self, tree: &mut Tree, leaf: Leaf) -> Index {
        let last = tree.newest;
        let new = self.allocate(Node {
            id: leaf.id,
            owner: leaf.owner,
            mode: Some(leaf.mode),
            earlier: last,
            ..Node::VACANT
        });
        tree.newest = new;
        if last == NONE {
            (tree.root, tree.oldest) = (new, new);
            return new;
        }
        self.update(last, |node| node.later = new);
        let id = divide(self.node(last).id, leaf.id);
        let roundness = |id: Serial| id.get() ^ id.get().wrapping_sub(1);
        let (mut below, mut parent) = (last, self.node(last).parent);
        while parent != NONE && roundness(self.node(parent).id) < roundness(id) {
            (below, parent) = (parent, self.node(parent).parent);
        }
        let branch = self.allocate(Node {
            id,
            earlier: below,
            later: new,
            ..Node::VACANT
        });
        self.replace_child(tree, parent, below, branch);
        self.update(below, |node| node.parent = branch);
        self.update(new, |node| node.parent = branch);
        new
    }

    pub(crate) fn remove(&mut self, tree: &mut Tree, leaf: Index) {
        let Node {
            parent,
            earlier,
            later,
            ..
        } = *self.node(leaf);
        match earlier {
            NONE => tree.oldest = later,
            _ => self.update(earlier, |node| node.later = later),
        }
        match later {
            NONE => tree.newest = earlier,
            _ => self.update(later, |node| node.earlier = earlier),
        }
        if parent == NONE {
            tree.root = NONE;
        } else {
            let branch = *self.node(parent);
            let sibling = if branch.earlier == leaf {
                branch.later
            } else {
                branch.earlier
            };
            self.replace_child(tree, branch.parent, parent, sibling);
            self.free(parent);
        }
        self.free(leaf);
    }

    fn replace_child(&mut self, tree: &mut Tree, parent: Index, old: Index, new: Index) {
        self.update(new, |node| node.parent = parent);
        match parent {
            NONE => tree.root = new,
            _ if self.node(parent).earlier == old => self.update(parent, |node| node.earlier = new),
            _ => self.update(parent, |node| node.later = new),
        }
    }

    fn allocate(&mut self, node: Node) -> Index {
        let mut index = self.vacant;
        if index == NONE {
            index = self.fresh;
            self.fresh = index.saturating_add(1);
        } else {
            self.vacant = self.node(index).parent;
        }
        self.update(index, |vacant| *vacant = node);
        index
    }

    fn free(&mut self, index: Index) {
        let parent = core::mem::replace(&mut self.vacant, index);
        self.update(index, |node| {
            *node = Node {
                parent,
                ..Node::VACANT
            };
        });
    }

    #[inline]
    fn node(&self, index: Index) -> &Node {
        let nodes = self.nodes.as_ref().as_flattened();
        nodes.get(size(index)).unwrap_or(&Node::VACANT)
    }

    #[inline]
    fn update(&mut self, index: Index, change: impl FnOnce(&mut Node)) {
        if let Some(node) = self.nodes.as_mut().as_flattened_mut().get_mut(size(index)) {
            change(node);
        }
    }
}

/// The id after `earlier` and up to `later` that ends in the most zeros.
#[inline]
fn divide(earlier: Serial, later: Serial) -> Serial {
    let (earlier, later) = (earlier.get(), later.get());
    if later < earlier {
        return Serial::new(0);
    }
    let lower_bits = (u32::MAX >> 1).wrapping_shr((earlier ^ later).leading_zeros());
    Serial::new(later & !lower_bits)
}
