//! The deliveries that await settlement (sections 2.6.12 and 2.7.6).

mod tree;

use core::{fmt, hash, iter};

use tree::{Index, Tree};

use crate::{Delivery, Disposition, Part, Serial, Storage, Untracked, Violation, ViolationKind};

/// The unsettled deliveries of one direction of a session, over all its links.
///
/// [`record`](Self::record) each frame that a link has counted, and give [`settle`](Self::settle)
/// the dispositions about them from both ends. A disposition costs what it releases, however long
/// its range. A delivery takes one entry of the storage, however long it is held.
///
/// ```
/// use amqp10_flow::{Disposition, Fixed, Handle, LinkObserver, Outcome, Role, Serial, Transfer, Unsettled};
///
/// let mut link = LinkObserver::mid_stream();
/// let mut unsettled = Unsettled::<Fixed<8>>::new();
/// for id in [u32::MAX, 0, 1] {
///     let part = link.on_transfer(&Transfer::new(Handle(0), Serial::new(id), b"tag"))?;
///     unsettled.record(part.unwrap())?;
/// }
///
/// let accept = Disposition::settle(Role::Receiver, Serial::new(u32::MAX), Outcome::Accepted);
/// let mut released = Vec::new();
/// unsettled.settle(&Disposition { last: Some(Serial::new(0)), ..accept }, |delivery| {
///     released.push(delivery.id().get());
/// })?;
/// assert_eq!((released, unsettled.outstanding()), (vec![u32::MAX, 0], 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Unsettled<S: Storage>(Tree<S>);

impl<S: Storage> Unsettled<S> {
    /// No deliveries.
    #[must_use]
    pub const fn new() -> Self {
        Self(Tree::NEW)
    }

    /// How many deliveries are unsettled.
    #[must_use]
    pub const fn outstanding(&self) -> u32 {
        self.0.len()
    }

    /// Whether the storage has no room for another.
    #[must_use]
    pub fn is_full(&self) -> bool {
        self.0.is_full()
    }

    /// The deliveries, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Delivery> + '_ {
        self.from(self.0.oldest())
    }

    /// The deliveries that a disposition is about, oldest first, whether or not it settles them.
    pub fn covered_by(
        &self,
        disposition: &Disposition<'_>,
    ) -> impl Iterator<Item = Delivery> + use<'_, S> {
        let runs = span(disposition).map(|span| self.runs(disposition.first, span));
        runs.into_iter().flatten().flat_map(move |(first, span)| {
            self.from(self.0.seek(first, span))
                .take_while(move |delivery| delivery.id.since(first) <= span)
        })
    }

    /// Follows a transfer frame: an unsettled delivery is added at its first, and goes again if a
    /// later one settles or aborts it.
    ///
    /// # Errors
    /// The delivery cannot be added. Release it on its link, since no disposition will.
    #[inline]
    pub fn record(&mut self, part: Part) -> Result<(), Untracked> {
        if part.is_first() && !part.is_settled() {
            return self.0.push(part.delivery());
        }
        // Being settled is not enough: a faulty peer may have reused the id of one that is held.
        if part.releases() {
            self.remove_range(part.delivery().id, 0, |_| {});
        }
        Ok(())
    }

    /// Follows a disposition from either end, and calls `released` for each delivery that it
    /// settles, oldest first. Ids that are unknown or settled already are passed over.
    ///
    /// # Errors
    /// The range runs backwards.
    #[inline]
    pub fn settle(
        &mut self,
        disposition: &Disposition<'_>,
        mut released: impl FnMut(Delivery),
    ) -> Result<(), Violation> {
        let span = span(disposition).map_err(ViolationKind::ignored)?;
        if disposition.settled {
            for (first, span) in self.runs(disposition.first, span) {
                self.remove_range(first, span, &mut released);
            }
        }
        Ok(())
    }

    /// Gives up the deliveries that `lost` picks, such as those of a link that was closed. It is
    /// asked about each, oldest first.
    pub fn remove_if(&mut self, mut lost: impl FnMut(Delivery) -> bool) {
        let mut at = self.0.oldest();
        while let Some((delivery, next)) = self.0.get(at) {
            if lost(delivery) {
                self.0.remove(at);
            }
            at = next;
        }
    }

    /// Cuts a range at the oldest delivery, so that each piece covers neighbours. Once the ids in
    /// use reach over 2^31, one range can hold both the newest and the oldest.
    #[inline]
    fn runs(&self, first: Serial, span: u32) -> impl Iterator<Item = (Serial, u32)> + use<S> {
        let oldest = self.0.get(self.0.oldest()).map(|(oldest, _)| oldest.id);
        let cut = oldest
            .map(|id| id.since(first))
            .filter(|&before| before <= span)
            .unwrap_or(0);
        let earlier = cut.checked_sub(1).map(|span| (first, span));
        iter::once((first.plus(cut), span.saturating_sub(cut))).chain(earlier)
    }

    #[inline]
    fn remove_range(&mut self, first: Serial, span: u32, mut released: impl FnMut(Delivery)) {
        let mut at = self.0.seek(first, span);
        while let Some((delivery, next)) = self
            .0
            .get(at)
            .filter(|(found, _)| found.id.since(first) <= span)
        {
            self.0.remove(at);
            released(delivery);
            at = next;
        }
    }

    fn from(&self, leaf: Index) -> impl Iterator<Item = Delivery> + '_ {
        iter::successors(self.0.get(leaf), |(_, next)| self.0.get(*next))
            .map(|(delivery, _)| delivery)
    }
}

/// How many ids a disposition covers after its first.
#[inline]
fn span(disposition: &Disposition<'_>) -> Result<u32, ViolationKind> {
    let (first, last) = (
        disposition.first,
        disposition.last.unwrap_or(disposition.first),
    );
    match last.since(first) {
        span @ 0..=Serial::MAX_DISTANCE => Ok(span),
        _ => Err(ViolationKind::BackwardRange { first, last }),
    }
}

impl<S: Storage> Default for Unsettled<S> {
    fn default() -> Self {
        Self::new()
    }
}

// Which slots the deliveries happen to lie in is no part of the value.

impl<S: Storage> PartialEq for Unsettled<S> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<S: Storage> Eq for Unsettled<S> {}

impl<S: Storage> hash::Hash for Unsettled<S> {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.outstanding().hash(state);
        self.iter().for_each(|delivery| delivery.hash(state));
    }
}

impl<S: Storage> fmt::Debug for Unsettled<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
