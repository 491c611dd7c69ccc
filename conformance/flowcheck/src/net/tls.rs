//! TLS to a broker: which certificates to trust, and the handshake.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::socket::{is_closed, is_timeout};
use super::target::Target;
use crate::{input, interrupt};

const CA_LIMIT_MIB: u32 = 4;

/// The options of a command that connects to a broker.
#[derive(Debug, clap::Args)]
pub struct TlsArgs {
    /// Trust the certificates in this file, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

impl TlsArgs {
    /// What [`secure`] needs, if the target's URL asks for TLS.
    pub fn config(&self, target: &Target) -> Result<Option<Arc<ClientConfig>>> {
        ensure!(
            self.ca.is_none() || target.tls,
            "--ca needs a TLS URL: mqtts://, amqps:// or amqp10s://"
        );
        target.tls.then(|| trusting(self.ca.as_deref())).transpose()
    }
}

/// Takes a socket from [`dial`](super::dial) through the TLS handshake.
pub fn secure(
    target: &Target,
    config: &Arc<ClientConfig>,
    socket: TcpStream,
    timeout: Duration,
) -> Result<StreamOwned<ClientConnection, TcpStream>> {
    shake_hands(&target.host, config, socket, timeout)
        .with_context(|| format!("TLS with {target} failed"))
}

fn shake_hands(
    host: &str,
    config: &Arc<ClientConfig>,
    mut socket: TcpStream,
    timeout: Duration,
) -> Result<StreamOwned<ClientConnection, TcpStream>> {
    let name = ServerName::try_from(host.to_owned())?;
    let mut tls = ClientConnection::new(Arc::clone(config), name)?;
    let until = Instant::now() + timeout;
    let hint = "does this port use TLS?";
    let was_interrupted = interrupt::is_interrupted();
    while tls.is_handshaking() {
        // A connection that is made after Ctrl-C is there to clean up.
        if !was_interrupted {
            interrupt::check()?;
        }
        ensure!(
            Instant::now() < until,
            "no answer came within {timeout:?}; {hint}"
        );
        let Err(error) = tls.complete_io(&mut socket) else {
            continue;
        };
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                bail!("the signer of its certificate is not trusted; give that one with --ca");
            }
            Some(rustls::Error::InvalidMessage(_)) => bail!("its answer is not TLS; {hint}"),
            _ if is_closed(&error) => bail!("it closed the connection; {hint}"),
            _ if is_timeout(&error) => {}
            _ => return Err(error.into()),
        }
    }
    Ok(StreamOwned::new(tls, socket))
}

/// Trusts the certificates in the file `ca`, or else the system's.
fn trusting(ca: Option<&Path>) -> Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = ca {
        let bytes = input::read_bytes(path, CA_LIMIT_MIB)?;
        let name = input::name(path);
        add(&mut roots, &bytes)
            .with_context(|| format!("{name} is not a PEM or DER certificate"))?;
    } else {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        ensure!(
            !roots.is_empty(),
            "this system trusts no certificates; give one with --ca"
        );
    }
    // It lacks post-quantum key exchange. The provider that has it builds all of AWS-LC.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config))
}

fn add(roots: &mut RootCertStore, file: &[u8]) -> Result<()> {
    let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    for certificate in CertificateDer::pem_slice_iter(text) {
        roots.add(certificate?)?;
    }
    if roots.is_empty() {
        roots.add(CertificateDer::from(file))?;
    }
    Ok(())
}
