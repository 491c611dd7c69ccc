//! Deliveries in the order of their ids, in any [`Storage`].
//!
//! A ring indexed by id would be simpler, but one old delivery would pin every slot after it. This
//! is a crit-bit tree whose leaves are also a linked list. A delivery costs one leaf and one
//! branch, wherever its neighbours are. Removal takes constant time, and so does adding, on
//! average. No path is longer than an id has bits.

use crate::storage::{Slot, Slots};
use crate::{Delivery, Handle, ReceiverSettleMode, Serial, Storage, Untracked};

/// A node's place in the storage.
pub(super) type Index = u32;

const NONE: Index = Index::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Node {
    /// A leaf's delivery-id. In a branch, the lowest id that belongs on its later side: the more
    /// zeros that ends in, the nearer the branch is to the root.
    id: Serial,
    handle: Handle,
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
        handle: Handle(0),
        mode: None,
        parent: NONE,
        earlier: NONE,
        later: NONE,
    };

    fn delivery(self) -> Option<Delivery> {
        self.mode.map(|rcv_settle_mode| Delivery {
            id: self.id,
            handle: self.handle,
            rcv_settle_mode,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Pair([Node; 2]);

impl Slot for Pair {
    const VACANT: Self = Self([Node::VACANT; 2]);
}

#[derive(Clone)]
pub(super) struct Tree<S: Storage> {
    slots: S::Slots<Pair>,
    len: u32,
    /// The nodes from here on have never been used.
    fresh: Index,
    vacant: Index,
    root: Index,
    oldest: Index,
    newest: Index,
}

impl<S: Storage> Tree<S> {
    pub(super) const NEW: Self = Self {
        slots: Slots::NEW,
        len: 0,
        fresh: 0,
        vacant: NONE,
        root: NONE,
        oldest: NONE,
        newest: NONE,
    };

    pub(super) const fn len(&self) -> u32 {
        self.len
    }

    pub(super) fn is_full(&self) -> bool {
        self.len >= NONE / 2 || size(self.len) >= S::CAPACITY
    }

    pub(super) const fn oldest(&self) -> Index {
        self.oldest
    }

    /// The delivery at a leaf, and the next leaf.
    pub(super) fn get(&self, leaf: Index) -> Option<(Delivery, Index)> {
        let node = self.node(leaf);
        Some((node.delivery()?, node.later))
    }

    /// The oldest leaf that can lie in the range of `span` more ids after `first`.
    pub(super) fn seek(&self, first: Serial, span: u32) -> Index {
        let origin = self.node(self.oldest).id;
        if origin.since(first) <= span {
            return self.oldest;
        }
        let wanted = first.since(origin);
        let mut at = self.root;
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

    /// Adds a delivery that is later than all the others.
    pub(super) fn push(&mut self, delivery: Delivery) -> Result<(), Untracked> {
        let (id, last) = (delivery.id, self.newest);
        let (oldest, newest) = (self.node(self.oldest).id, self.node(last).id);
        // The second test refuses an id that has come all the way round to the oldest.
        if last != NONE && !(id.is_after(newest) && id.since(oldest) > newest.since(oldest)) {
            return Err(Untracked::OutOfOrder {
                delivery_id: id,
                newest,
            });
        }
        if self.is_full() || !self.slots.grow_to(size(self.len).saturating_add(1)) {
            return Err(Untracked::StorageFull);
        }
        let mode = Some(delivery.rcv_settle_mode);
        let leaf = self.allocate(Node {
            id,
            handle: delivery.handle,
            mode,
            earlier: last,
            ..Node::VACANT
        });
        self.len = self.len.saturating_add(1);
        self.newest = leaf;
        if last == NONE {
            (self.root, self.oldest) = (leaf, leaf);
        } else {
            self.update(last, |node| node.later = leaf);
            self.branch_off(last, leaf, divide(newest, id));
        }
        Ok(())
    }

    /// Hangs `leaf` from a new branch at `id`, as far above `last` as that id's rank demands.
    fn branch_off(&mut self, last: Index, leaf: Index, id: Serial) {
        let rank = |id: Serial| id.get().trailing_zeros();
        let (mut below, mut parent) = (last, self.node(last).parent);
        while parent != NONE && rank(self.node(parent).id) < rank(id) {
            (below, parent) = (parent, self.node(parent).parent);
        }
        let branch = self.allocate(Node {
            id,
            earlier: below,
            later: leaf,
            ..Node::VACANT
        });
        self.replace_child(parent, below, branch);
        self.update(below, |node| node.parent = branch);
        self.update(leaf, |node| node.parent = branch);
    }

    pub(super) fn remove(&mut self, leaf: Index) {
        let Node {
            parent,
            earlier,
            later,
            ..
        } = self.node(leaf);
        match earlier {
            NONE => self.oldest = later,
            _ => self.update(earlier, |node| node.later = later),
        }
        match later {
            NONE => self.newest = earlier,
            _ => self.update(later, |node| node.earlier = earlier),
        }
        if parent == NONE {
            self.root = NONE;
        } else {
            let branch = self.node(parent);
            let sibling = if branch.earlier == leaf {
                branch.later
            } else {
                branch.earlier
            };
            self.replace_child(branch.parent, parent, sibling);
            self.free(parent);
        }
        self.free(leaf);
        self.len = self.len.saturating_sub(1);
    }

    fn replace_child(&mut self, parent: Index, old: Index, new: Index) {
        self.update(new, |node| node.parent = parent);
        match parent {
            NONE => self.root = new,
            _ if self.node(parent).earlier == old => self.update(parent, |node| node.earlier = new),
            _ => self.update(parent, |node| node.later = new),
        }
    }

    fn allocate(&mut self, node: Node) -> Index {
        let index = if self.vacant == NONE {
            self.fresh
        } else {
            self.vacant
        };
        match self.vacant {
            NONE => self.fresh = index.saturating_add(1),
            _ => self.vacant = self.node(index).parent,
        }
        self.update(index, |vacant| *vacant = node);
        index
    }

    fn free(&mut self, index: Index) {
        let parent = core::mem::replace(&mut self.vacant, index);
        self.update(index, |node| node.parent = parent);
    }

    fn node(&self, index: Index) -> Node {
        let pair = self.slots.as_ref().get(size(index / 2));
        pair.and_then(|pair| pair.0.get(size(index % 2)))
            .copied()
            .unwrap_or(Node::VACANT)
    }

    fn update(&mut self, index: Index, change: impl FnOnce(&mut Node)) {
        let pair = self.slots.as_mut().get_mut(size(index / 2));
        if let Some(node) = pair.and_then(|pair| pair.0.get_mut(size(index % 2))) {
            change(node);
        }
    }
}

#[inline]
fn size(index: Index) -> usize {
    usize::try_from(index).unwrap_or(usize::MAX)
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
