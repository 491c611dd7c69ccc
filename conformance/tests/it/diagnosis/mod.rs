//! Each cause, and the healthy traffic that resembles it, in every protocol and direction where it
//! can occur. Recorded incidents are in `flowcheck`'s tests.

mod acknowledgements;
mod connection;
mod credit;
mod limits;
mod talk;
mod work;
