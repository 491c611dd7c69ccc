//! Connects to the broker for each client. Name lookup and the TLS handshake block, so threads do it.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use mio::{Waker, net::TcpStream};
use rustls::ClientConfig;

use super::socket::Socket;
use crate::net::{self, Target};

/// How many connections are being made at once. Further clients wait their turn.
const MAX_DIALING: usize = 64;

/// How to reach the broker.
pub struct Route {
    pub target: Target,
    pub tls: Option<Arc<ClientConfig>>,
    pub timeout: Duration,
    pub buffer: usize,
}

pub struct Client {
    pub socket: Socket,
    pub address: SocketAddr,
}

pub struct Broker {
    pub socket: Socket,
    pub address: SocketAddr,
    /// How long the TCP connection took to make.
    pub round_trip: Duration,
}

type Answer = (Client, Result<Broker>);

pub struct Dialer {
    route: Arc<Route>,
    waker: Arc<Waker>,
    waiting: VecDeque<Client>,
    dialing: usize,
    sender: mpsc::Sender<Answer>,
    answers: mpsc::Receiver<Answer>,
}

impl Dialer {
    pub fn new(route: Route, waker: Waker) -> Self {
        let (sender, answers) = mpsc::channel();
        Self {
            route: Arc::new(route),
            waker: Arc::new(waker),
            waiting: VecDeque::new(),
            dialing: 0,
            sender,
            answers,
        }
    }

    pub fn add(&mut self, client: Client) {
        self.waiting.push_back(client);
    }

    /// How many clients have no answer yet.
    pub fn unanswered(&self) -> usize {
        self.waiting.len() + self.dialing
    }

    /// Takes the answers that have come, and starts on the clients that wait. The waker tells of
    /// each new answer.
    pub fn answers(&mut self) -> Vec<Answer> {
        let answers: Vec<_> = self.answers.try_iter().collect();
        self.dialing -= answers.len();
        while self.dialing < MAX_DIALING
            && let Some(client) = self.waiting.pop_front()
        {
            let (route, sender, waker) =
                (self.route.clone(), self.sender.clone(), self.waker.clone());
            let thread = std::thread::Builder::new().spawn(move || {
                // These fail only if the tap has stopped.
                _ = sender.send((client, route.connect()));
                _ = waker.wake();
            });
            // Without a thread, the client is dropped and finds its connection closed.
            self.dialing += usize::from(thread.is_ok());
        }
        answers
    }
}

impl Route {
    fn connect(&self) -> Result<Broker> {
        let start = Instant::now();
        let tcp = net::dial(&self.target, self.timeout)?;
        let (round_trip, address) = (start.elapsed(), tcp.peer_addr()?);
        let (tcp, tls) = match &self.tls {
            Some(config) => {
                let stream = net::secure(&self.target, config, tcp, self.timeout)?;
                (stream.sock, Some(stream.conn))
            }
            None => (tcp, None),
        };
        tcp.set_nonblocking(true)?;
        let socket = Socket::new(TcpStream::from_std(tcp), tls, self.buffer)?;
        Ok(Broker {
            socket,
            address,
            round_trip,
        })
    }
}
