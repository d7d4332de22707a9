//! The load and the GitHub client over https, through a front with a certificate of its own.

use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use sim::{Profile, Server};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::triage::serve_an_issue;
use crate::world::{Call, World};

/// The https address of the server at `plain`. Its certificate is written to `front.pem`.
fn front(world: &World, plain: &str) -> String {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    world.write("front.pem", made.cert.pem());
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring is the provider that the product builds")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)
        .unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let behind = plain.strip_prefix("http://").unwrap().to_owned();

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()
        .unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = format!("https://{}", listener.local_addr().unwrap());
    let relay = async move {
        while let Ok((client, _)) = listener.accept().await {
            let (acceptor, behind) = (acceptor.clone(), behind.clone());
            tokio::spawn(async move {
                client.set_nodelay(true)?;
                let mut client = acceptor.accept(client).await?;
                let mut server = TcpStream::connect(behind).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    };
    std::thread::spawn(move || runtime.block_on(relay));
    address
}

fn trusting<'w>(world: &World, call: &Call<'w>) -> Call<'w> {
    call.env("SSL_CERT_FILE", world.path("front.pem").to_str().unwrap())
}

#[test]
fn a_server_is_measured_over_https_once_its_certificate_is_trusted() {
    let (world, server) = (World::new(), Server::start(Profile::default()).unwrap());
    let bench = world
        .perfbisect("bench --concurrency 3 --input-len 16 --output-len 8 --requests 9")
        .flag("--url", &front(&world, &server.url()));
    let report = trusting(&world, &bench).json().exits(0).document();
    let result = &report["results"][0];
    assert_eq!([&result["completed"], &result["output_tokens"]], [9, 72]);

    (bench.json()).fails(4, "machine", &["certificate"], &["SSL_CERT_FILE"]);
}

#[test]
fn an_issue_is_read_over_https_once_its_certificate_is_trusted() {
    let world = World::new();
    let api = front(&world, &serve_an_issue());
    let triage = world
        .perfbisect(&format!("triage {api}/o/r/issues/7"))
        .env("GITHUB_API_URL", &api);
    let said = trusting(&world, &triage).json().exits(0).document();
    assert_eq!(said["good"]["version"], "v0.1.0");

    (triage.json()).fails(4, "machine", &["certificate"], &["SSL_CERT_FILE"]);
}
