//! Reports one session's frames to its observer, and hands each on to its link.

use alloc::{collections::BTreeMap, string::String};

use amqp10_flow::{
    Attach, Begin, Disposition, Flow, Growable, Handle, Role, SessionObserver, Transfer, Unsettled,
    Violation, wire::Performative,
};

use super::{Section, judge, link::Link, pairs::Pairs};
use crate::monitor::{Kind, PerSide, Side, journal::Journal};

/// What the links of a session share.
#[derive(Debug)]
pub(super) struct Shared {
    /// The channel of the side that was seen first.
    pub channel: u16,
    /// By sender.
    pub unsettled: PerSide<Unsettled<Growable>>,
    /// By sender: whether the session's window holds it back.
    pub shut: PerSide<bool>,
}

#[derive(Debug)]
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
    pub fn new(channel: u16) -> Self {
        Self {
            observer: SessionObserver::new(),
            whole: true,
            shared: Shared {
                channel,
                unsettled: PerSide::default(),
                shut: PerSide::default(),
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
            Performative::Detach(detach) => self.detach(from, detach.handle, journal),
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
            self.links
                .insert(from, handle.0, Link::named(attach.name, sender, journal))
        });
        if let Some(link) = self.links.get_mut(key) {
            link.attach(from, attach, answered.is_some(), &self.shared, journal);
        }
    }

    fn flow(&mut self, from: Side, flow: &Flow<'_>, journal: &mut Journal) {
        let verdict = self.observer.on_flow(observed(from), flow);
        self.judge(verdict, from, journal);
        if let Some(flow) = flow.link() {
            if let Some(link) = link(&mut self.links, from, flow.handle, &self.shared, journal) {
                link.flow(from, &flow, &self.shared, journal);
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
        let verdict = (self.shared.unsettled.of_mut(sender)).settle(disposition, |delivery| {
            if let Some(link) = self.links.find(sender, delivery.handle().0) {
                link.release(delivery.id(), journal);
            }
        });
        self.judge(verdict, from, journal);
    }

    fn detach(&mut self, from: Side, handle: Handle, journal: &mut Journal) {
        if let Some(link) = self.links.find(from, handle.0) {
            link.stop(&self.shared, journal);
            if link.holds_deliveries_from(from) {
                (self.shared.unsettled.of_mut(from)).remove_if(|each| each.handle() == handle);
            }
        }
        if let Some(link) = self.links.release(from, handle.0) {
            if let Some((sender, name)) = link.identity() {
                self.unanswered.remove(&(from, sender, name.into()));
            }
            link.retire(&self.shared, journal);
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

    /// Tells the links when the window opens or shuts.
    fn read_window(&mut self, sender: Side, journal: &mut Journal) {
        let shut = self.observer.window(observed(sender)) == Some(0);
        if core::mem::replace(self.shared.shut.of_mut(sender), shut) != shut {
            for link in self.links.values_mut() {
                link.observe(&self.shared, journal);
            }
        }
    }

    /// One side's `begin` went unseen.
    pub fn pair_by_guess(&mut self) {
        if core::mem::take(&mut self.whole) {
            self.observer = SessionObserver::mid_stream();
        }
    }

    /// `unpaired`: the handles may no longer belong to the same links.
    pub fn lose(&mut self, unpaired: bool, journal: &mut Journal) {
        for link in self.links.values_mut() {
            link.lose(unpaired, &self.shared, journal);
        }
        (self.observer, self.whole) = (SessionObserver::mid_stream(), false);
        (self.shared.unsettled, self.shared.shut) = Default::default();
    }

    pub fn stop(&mut self, journal: &mut Journal) {
        for link in self.links.values_mut() {
            link.stop(&self.shared, journal);
        }
    }

    pub fn retire(self, journal: &mut Journal) {
        for link in self.links.into_values() {
            link.retire(&self.shared, journal);
        }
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
    link.pair_by_guess(shared, journal);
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
