//! Who may ask: only the owner's own pages and programs, and for a control only the one session.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use axum::extract::{Query, Request, State};
use axum::http::header::{COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::failure::{self, Answer, Failure};
use super::peer::Peer;
use crate::model::Digest;
use crate::store::hinted;

/// A monitor usually has an account of its own. These give it only figures and states.
const OPEN_TO_ALL_ACCOUNTS: [&str; 2] = ["/healthz", "/metrics"];
const KEY_HEADER: &str = "x-aos-key";

const HEADERS: [(&str, &str); 7] = [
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

/// Secrets are kept and compared as hashes, so that a comparison's timing tells nothing about them.
#[derive(PartialEq)]
enum Control {
    Off,
    Offered {
        link: Digest,
    },
    /// A browser sends the cookie to every port of the host, so the page also keeps a key, which only our origin can read.
    Taken {
        cookie: Digest,
        key: Digest,
    },
}

pub struct Access {
    port: u16,
    control: Mutex<Control>,
}

fn secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
    Ok(hex::encode(bytes))
}

fn forbidden(message: &str) -> Failure {
    Failure::new(StatusCode::FORBIDDEN, message)
}

impl Access {
    pub fn new(port: u16) -> Self {
        Self { port, control: Mutex::new(Control::Off) }
    }

    fn control(&self) -> std::sync::MutexGuard<'_, Control> {
        self.control.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    pub fn new_link(&self) -> Result<String> {
        let token = secret()?;
        *self.control() = Control::Offered { link: Digest::of(&token) };
        Ok(format!("{}login?token={token}", self.address()))
    }

    /// Browsers share cookies between ports, so each server names its own.
    fn cookie_name(&self) -> String {
        format!("aos-session-{}", self.port)
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let (name, control) = (self.cookie_name(), self.control());
        let Control::Taken { cookie: wanted, .. } = &*control else { return false };
        let lines = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes);
        let cookies = lines.flat_map(|line| line.split(|byte| *byte == b';'));
        let mut ours =
            cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        ours.any(|value| Digest::of(value) == *wanted)
    }

    fn has_session(&self, headers: &HeaderMap) -> bool {
        let Some(given) = headers.get(KEY_HEADER) else { return false };
        let has_key = matches!(&*self.control(), Control::Taken { key, .. } if *key == Digest::of(given.as_bytes()));
        has_key && self.has_cookie(headers)
    }

    /// `guard` has already refused any origin but ours.
    pub fn allow_control(&self, headers: &HeaderMap) -> Answer<()> {
        if !self.has_session(headers) {
            return Err(Failure::of(
                StatusCode::FORBIDDEN,
                hinted("this needs a control session", "open the link that `aos serve --control` prints"),
            ));
        }
        headers.get(ORIGIN).map(drop).ok_or_else(|| forbidden("a control must name its Origin"))
    }
}

/// The port is left open, since a tunnel may show us under another. A name that is not loopback's is DNS rebinding.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|ours| name.eq_ignore_ascii_case(ours))
}

fn admit(peer: Peer, request: &Request) -> Answer<()> {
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

pub async fn guard(Extension(peer): Extension<Peer>, request: Request, next: Next) -> Response {
    let mut response = match admit(peer, &request) {
        Ok(()) => {
            let response = next.run(request).await;
            let status = response.status();
            if peer == Peer::Other && !status.is_success() {
                // An error may quote the owner's files.
                Failure::new(status, status.canonical_reason().unwrap_or_default()).into_response()
            } else {
                failure::as_json(response).await
            }
        }
        Err(refused) => refused.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[derive(Deserialize)]
pub struct Link {
    token: String,
}

pub async fn login(State(app): State<Arc<App>>, method: Method, headers: HeaderMap, link: Query<Link>) -> Answer {
    if app.access.has_cookie(&headers) {
        return Ok(Redirect::to("/").into_response());
    }
    let mut control = app.access.control();
    if method != Method::GET || *control != (Control::Offered { link: Digest::of(&link.token) }) {
        return Ok(Redirect::to("/#link=spent").into_response());
    }
    let (cookie, key) = (secret()?, secret()?);
    *control = Control::Taken { cookie: Digest::of(&cookie), key: Digest::of(&key) };
    let cookie = format!("{}={cookie}; Path=/; HttpOnly; SameSite=Strict", app.access.cookie_name());
    Ok(([(SET_COOKIE, cookie)], Redirect::to(&format!("/#key={key}"))).into_response())
}

pub async fn standing(State(app): State<Arc<App>>, headers: HeaderMap) -> Json<Value> {
    Json(json!({"control": app.access.has_session(&headers), "home": app.projects.home_id()}))
}
