//! The frames and fields that move no window, from the `fe2o3-amqp-types` crate.

use amqp10_flow::wire::Other;
use anyhow::{Context, Result, bail, ensure};
use fe2o3_amqp_types::definitions::Fields;
use fe2o3_amqp_types::messaging::{Header, Outcome, Released, Source, TerminusExpiryPolicy};
use fe2o3_amqp_types::primitives::{Symbol, Value};
use fe2o3_amqp_types::sasl::{SaslCode, SaslInit, SaslMechanisms, SaslOutcome};
use serde::de::DeserializeOwned;
use serde_amqp::to_vec;

use crate::net::Target;
use crate::net::amqp10::{data, generate};
use crate::probe::run_state::EXPIRY_SECONDS;

/// Answers the broker's `sasl-mechanisms`.
pub fn sasl_init(target: &Target, mechanisms: Other<'_>) -> Result<Vec<u8>> {
    let login = target.plain_login();
    let mechanism = Symbol::from(if login.is_some() {
        "PLAIN"
    } else {
        "ANONYMOUS"
    });
    if !read::<SaslMechanisms>(mechanisms)?
        .sasl_server_mechanisms
        .0
        .contains(&mechanism)
    {
        ensure!(
            login.is_some(),
            "the broker needs a user; name one in the URL or with --user"
        );
        bail!("the broker does not offer SASL PLAIN, the only login that the probe has");
    }
    let init = SaslInit {
        mechanism,
        initial_response: login.map(Into::into),
        hostname: None,
    };
    generate(&init)
}

pub fn check_outcome(outcome: Other<'_>) -> Result<()> {
    match read::<SaslOutcome>(outcome)?.code {
        SaslCode::Ok => Ok(()),
        SaslCode::Auth => bail!("the broker refused the user or the password"),
        _ => bail!("the broker had a fault of its own"),
    }
}

/// One of the properties in which a broker's `open` says what it is.
pub fn property(open: Other<'_>, name: &str) -> Option<String> {
    // Only this field goes to the codec, which cannot read an empty array in an earlier one.
    let properties: Fields = serde_amqp::from_slice(open.properties()?.as_encoded()).ok()?;
    match properties.get(&Symbol::from(name))? {
        Value::String(value) => Some(value.clone()),
        _ => None,
    }
}

/// A source at `address`, or else one that the broker makes and that ends with its link (3.5.3).
/// Whatever the link leaves unsettled goes back to it.
pub fn source(address: Option<&str>) -> Result<Vec<u8>> {
    let source = Source::builder().default_outcome(Outcome::Released(Released {}));
    let source = match address {
        Some(address) => source.address(address),
        None => source
            .dynamic(true)
            .expiry_policy(TerminusExpiryPolicy::LinkDetach)
            .capabilities(vec![Symbol::from("temporary-queue")]),
    };
    Ok(to_vec(&source.build())?)
}

/// The sections of a message that expires.
pub fn message(body: &str) -> Result<Vec<u8>> {
    let header = Header::builder().ttl(EXPIRY_SECONDS * 1000).build();
    Ok([to_vec(&header)?, data(body.as_bytes())?].concat())
}

fn read<T: DeserializeOwned>(frame: Other<'_>) -> Result<T> {
    // The codec's message could quote the frame, at any length.
    let value = serde_amqp::from_slice(frame.body()).ok();
    value.context("the broker's side of the handshake is malformed")
}
