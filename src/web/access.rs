//! Decides who may use the dashboard. It answers only to the Unix account that started it, and only to pages of its own
//! origin.
//!
//! Changes also need the *control session*, which one browser gets by opening the link that `aos serve --control`
//! prints.

use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow};
use axum::Extension;
use axum::extract::Request;
use axum::http::header::{COOKIE, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::{self, ApiError, ApiResult};
use super::peer::Peer;
use crate::model::Digest;
use crate::store::hinted;

/// The routes that any account may read, as monitoring tools need. They give only numbers and statuses.
const OPEN_TO_ALL_ACCOUNTS: [&str; 2] = ["/healthz", "/metrics"];
const KEY_HEADER: &str = "x-aos-key";

const SECURITY_HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// The state of the one browser session that may make changes. Its secrets are kept and compared as hashes, so that a
/// comparison's timing tells nothing about them.
#[derive(PartialEq)]
enum ControlSession {
    /// No link has been made, so the dashboard only reads.
    Off,
    /// A link has been printed, and not yet opened.
    Offered { link: Digest },
    /// A browser has opened the link. Browsers send a cookie to every port of the host, so the page also keeps a key,
    /// which only our origin can read.
    Taken { cookie: Digest, key: Digest },
}

pub struct Access {
    port: u16,
    control: Mutex<ControlSession>,
}

fn random_secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
    Ok(hex::encode(bytes))
}

fn forbidden(message: &str) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, message)
}

impl Access {
    pub fn new(port: u16) -> Self {
        Self { port, control: Mutex::new(ControlSession::Off) }
    }

    fn control(&self) -> std::sync::MutexGuard<'_, ControlSession> {
        self.control.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    /// Makes the link that starts the control session. It works once.
    pub fn new_link(&self) -> Result<String> {
        let token = random_secret()?;
        *self.control() = ControlSession::Offered { link: Digest::of(&token) };
        Ok(format!("{}login?token={token}", self.address()))
    }

    /// Trades the link's token for a session, once. Returns the `Set-Cookie` header and the page's key.
    pub fn start_session(&self, token: &str) -> Result<Option<(String, String)>> {
        let mut control = self.control();
        if *control != (ControlSession::Offered { link: Digest::of(token) }) {
            return Ok(None);
        }
        let (cookie, key) = (random_secret()?, random_secret()?);
        *control = ControlSession::Taken { cookie: Digest::of(&cookie), key: Digest::of(&key) };
        Ok(Some((format!("{}={cookie}; Path=/; HttpOnly; SameSite=Strict", self.cookie_name()), key)))
    }

    /// Browsers share cookies between ports, so each server names its own.
    fn cookie_name(&self) -> String {
        format!("aos-session-{}", self.port)
    }

    pub fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let (name, control) = (self.cookie_name(), self.control());
        let ControlSession::Taken { cookie: wanted, .. } = &*control else { return false };
        let lines = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes);
        let cookies = lines.flat_map(|line| line.split(|byte| *byte == b';'));
        let mut ours =
            cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        ours.any(|value| Digest::of(value) == *wanted)
    }

    /// Whether the request has both the control session's cookie and its key.
    pub fn has_session(&self, headers: &HeaderMap) -> bool {
        let Some(given) = headers.get(KEY_HEADER) else { return false };
        let has_key =
            matches!(&*self.control(), ControlSession::Taken { key, .. } if *key == Digest::of(given.as_bytes()));
        has_key && self.has_cookie(headers)
    }

    /// Fails unless the request has the control session and an `Origin` header. `access_middleware` has already refused
    /// any origin but ours.
    pub fn require_control(&self, headers: &HeaderMap) -> ApiResult<()> {
        if !self.has_session(headers) {
            return Err(ApiError::of(
                StatusCode::FORBIDDEN,
                hinted("this needs a control session", "open the link that `aos serve --control` prints"),
            ));
        }
        headers.get(ORIGIN).map(drop).ok_or_else(|| forbidden("a control must name its Origin"))
    }
}

/// Whether a `Host` header names this machine. Any other name suggests DNS rebinding. The port is not checked, since a
/// tunnel may forward from another one.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|ours| name.eq_ignore_ascii_case(ours))
}

fn check_request(peer: Peer, request: &Request) -> ApiResult<()> {
    if peer == Peer::Other && !OPEN_TO_ALL_ACCOUNTS.contains(&request.uri().path()) {
        return Err(forbidden("this dashboard answers only to the account that started it"));
    }
    let headers = request.headers();
    let hosts: Vec<_> = headers.get_all(HOST).iter().map(HeaderValue::to_str).collect();
    let host = match hosts[..] {
        [Ok(host)] if is_loopback(host) && request.uri().authority().is_none_or(|named| named == host) => host,
        _ => return Err(forbidden("this server answers only to 127.0.0.1 and localhost")),
    };
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    // Another site may link to the page, and nothing more.
    let is_embedded = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site"))
        && header("sec-fetch-dest") != Some("document");
    if is_embedded || headers.get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Err(forbidden("requests from another origin are refused"));
    }
    Ok(())
}

/// The middleware around every route: it refuses foreign requests, and adds the security headers.
pub async fn access_middleware(Extension(peer): Extension<Peer>, request: Request, next: Next) -> Response {
    let mut response = match check_request(peer, &request) {
        Ok(()) => {
            let response = next.run(request).await;
            let status = response.status();
            if peer == Peer::Other && !status.is_success() {
                // Other accounts get only the status, since an error's text may quote the owner's files.
                ApiError::new(status, status.canonical_reason().unwrap_or_default()).into_response()
            } else {
                error::as_json(response).await
            }
        }
        Err(refused) => refused.into_response(),
    };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
