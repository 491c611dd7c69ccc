//! Reports one session's frames to its observer, and hands each on to its link.

use alloc::{collections::BTreeMap, string::String};

use amqp10_flow::{
    Attach, Begin, Disposition, ErrorInfo, Flow, Handle, Role, SessionObserver, Transfer,
    Violation, wire::Performative,
};

use super::{
    judge::{Section, judge},
    link::{Link, Shared},
    pairs::Pairs,
    remarks,
};
use crate::monitor::{
    finding::Kind,
    journal::Journal,
    lane::Gate,
    options::{PerSide, Side},
};

#[derive(Clone, Debug)]
pub(super) struct Session {
    observer: SessionObserver,
    /// Every frame since its first `begin` has been seen.
    whole: bool,
    shared: Shared,
    links: Pairs<Link>,
    /// The handles of the attaches that await an answer, by author, the link's sender and its name.
    unanswered: BTreeMap<(Side, Side, String), Handle>,
}

impl Session {
    pub fn new(channel: u16, opener: Side) -> Self {
        Self {
            observer: SessionObserver::new(),
            whole: true,
            shared: Shared {
                channel,
                opener,
                unsettled: PerSide::default(),
            },
            links: Pairs::default(),
            unanswered: BTreeMap::new(),
        }
    }

    pub fn begin(&mut self, from: Side, begin: &Begin<'_>, journal: &mut Journal) {
        // A window that went unread between the begins would make the first id look certain.
        if self.whole {
            self.observer.on_begin(observed(from), begin);
        }
        self.read_window(from.peer(), journal);
    }

    pub fn performative(&mut self, from: Side, frame: &Performative<'_>, journal: &mut Journal) {
        match frame {
            Performative::Attach(attach) => self.attach(from, attach, journal),
            Performative::Flow(flow) => self.flow(from, flow, journal),
            Performative::Transfer(transfer) => self.transfer(from, transfer, journal),
            Performative::Disposition(disposition) => self.disposition(from, disposition, journal),
            Performative::Detach(detach) => {
                self.close(from, detach.handle, detach.error, journal);
                self.detach(from, detach.handle, journal);
            }
            Performative::Begin(_) | Performative::End(_) => {}
        }
    }

    fn attach(&mut self, from: Side, attach: &Attach<'_>, journal: &mut Journal) {
        let handle = attach.handle;
        // If the handle is in use, its `detach` went unread.
        self.detach(from, handle, journal);
        let sender = sender(from, attach.role);
        let mut name = (from.peer(), sender, attach.name.into());
        let answered = (self.unanswered.remove(&name))
            .and_then(|theirs| self.links.key(from.peer(), theirs.0))
            .filter(|&key| {
                self.links
                    .get_mut(key)
                    .is_some_and(|link| link.is_named(attach.name))
            })
            .filter(|&key| self.links.answer(key, from, handle.0));
        let key = answered.unwrap_or_else(|| {
            name.0 = from;
            self.unanswered.insert(name, handle);
            self.links.insert(
                from,
                handle.0,
                Link::named(attach.name, sender, &self.shared, journal),
            )
        });
        if let Some(link) = self.links.get_mut(key) {
            link.attach(from, attach, answered.is_some(), journal);
        }
    }

    fn flow(&mut self, from: Side, flow: &Flow<'_>, journal: &mut Journal) {
        let verdict = self.observer.on_flow(observed(from), flow);
        self.judge(verdict, from, journal);
        if let Some(flow) = flow.link() {
            if let Some(link) = link(&mut self.links, from, flow.handle, &self.shared, journal) {
                link.flow(from, &flow, journal);
            }
        }
        self.read_window(from, journal);
        self.read_window(from.peer(), journal);
    }

    fn transfer(&mut self, from: Side, transfer: &Transfer<'_>, journal: &mut Journal) {
        let verdict = self.observer.on_transfer(observed(from));
        self.judge(verdict, from, journal);
        if let Some(link) = link(
            &mut self.links,
            from,
            transfer.handle,
            &self.shared,
            journal,
        ) {
            link.transfer(from, transfer, &mut self.shared, journal);
        }
        self.read_window(from, journal);
    }

    fn disposition(&mut self, from: Side, disposition: &Disposition<'_>, journal: &mut Journal) {
        let sender = sender(from, disposition.role);
        // The receiver has given its outcome, and waits for the sender to settle (2.6.12).
        if from != sender && !disposition.settled && disposition.outcome().is_some() {
            for delivery in self.shared.unsettled.of(sender).covered_by(disposition) {
                if let Some(link) = self.links.find(sender, delivery.handle().0) {
                    link.answer(delivery.id(), journal);
                }
            }
        }
        let verdict = (self.shared.unsettled.of_mut(sender)).settle(disposition, |delivery| {
            if let Some(link) = self.links.find(sender, delivery.handle().0) {
                link.release(delivery.id(), remarks::fate(disposition), journal);
            }
        });
        self.judge(verdict, from, journal);
    }

    fn close(
        &mut self,
        from: Side,
        handle: Handle,
        error: Option<ErrorInfo<'_>>,
        journal: &mut Journal,
    ) {
        if let Some(meter) = self
            .links
            .find(from, handle.0)
            .and_then(|link| link.meter.as_mut())
        {
            remarks::with_error(error, |error| meter.close(from, error, journal));
        }
    }

    fn detach(&mut self, from: Side, handle: Handle, journal: &mut Journal) {
        if let Some(link) = self.links.find(from, handle.0) {
            link.stop(journal);
            if link.holds_deliveries_from(from) {
                (self.shared.unsettled.of_mut(from)).remove_if(|each| each.handle() == handle);
            }
        }
        if let Some(link) = self.links.release(from, handle.0) {
            if let Some((sender, name)) = link.identity() {
                self.unanswered.remove(&(from, sender, name.into()));
            }
            link.retire(journal);
        }
    }

    fn judge(&self, verdict: Result<(), Violation>, by: Side, journal: &mut Journal) {
        if let Err(violation) = verdict {
            judge(
                &violation,
                by,
                None,
                &format_args!("the session on channel {}", self.shared.channel),
                journal,
            );
        }
    }

    fn read_window(&mut self, sender: Side, journal: &mut Journal) {
        let shut = self.observer.window(observed(sender)) == Some(0);
        journal.set_shared(Gate::SessionWindow, self.shared.window(sender), shut);
    }

    /// One side's `begin` went unseen.
    pub fn pair_by_guess(&mut self) {
        if core::mem::take(&mut self.whole) {
            self.observer = SessionObserver::mid_stream();
        }
    }

    /// `unpaired`: the handles may no longer belong to the same links.
    pub fn lose(&mut self, unpaired: bool, journal: &mut Journal) {
        self.shared.reopen(journal);
        for link in self.links.values_mut() {
            link.lose(unpaired, journal);
        }
        (self.observer, self.whole) = (SessionObserver::mid_stream(), false);
        self.shared.unsettled = PerSide::default();
    }

    pub fn stop(&mut self, journal: &mut Journal) {
        for link in self.links.values_mut() {
            link.stop(journal);
        }
    }

    pub fn retire(self, journal: &mut Journal) {
        for link in self.links.into_values() {
            link.retire(journal);
        }
        self.shared.reopen(journal);
    }
}

/// The link that a frame names. If frames went unread, its `attach` may have been one of them.
fn link<'a>(
    links: &'a mut Pairs<Link>,
    from: Side,
    handle: Handle,
    shared: &Shared,
    journal: &mut Journal,
) -> Option<&'a mut Link> {
    if let Some(key) = links.key(from, handle.0) {
        return links.get_mut(key);
    }
    if journal.complete {
        journal.accuse(
            Kind::IllegalValue,
            from,
            None,
            Section("2.8.17"),
            format_args!(
                "handle {handle} on channel {} is not attached",
                shared.channel
            ),
        );
        return None;
    }
    let guess = links.guess(from, handle.0);
    let key = guess.unwrap_or_else(|| links.insert(from, handle.0, Link::unnamed()));
    let link = links.get_mut(key)?;
    link.pair_by_guess(journal);
    Some(link)
}

const fn sender(author: Side, role: Role) -> Side {
    match role {
        Role::Sender => author,
        Role::Receiver => author.peer(),
    }
}

const fn observed(side: Side) -> amqp10_flow::Side {
    match side {
        Side::Client => amqp10_flow::Side::Client,
        Side::Server => amqp10_flow::Side::Server,
    }
}
