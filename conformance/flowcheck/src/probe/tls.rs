//! Which certificates to trust.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};

use crate::input;

const CA_LIMIT_MIB: u32 = 4;

/// Trusts the certificates in the file `ca`, or else the system's.
pub fn config(ca: Option<&Path>) -> Result<Arc<ClientConfig>> {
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
