//! Stands between one controller and the lab's API server, on loopback, and makes things go wrong.

use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use futures::{StreamExt, stream};
use http::{Method, Request, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use weir_lab::{Controller, Signal, User, scratch_dir};

use super::faults::{Call, Dice, RequestFault, Sabotage, WatchFault};
use super::journal::Journal;
use super::widgets::SICK;

type Body = UnsyncBoxBody<Bytes, io::Error>;

pub struct Proxy {
    pub kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    name: &'static str,
    upstream: kube::Client,
    journal: Journal,
    state: Mutex<State>,
    held: watch::Sender<Held>,
}

/// What the controller is not told for now.
#[derive(Clone, Copy)]
enum Held {
    Nothing,
    WatchesOf(&'static str),
    Everything,
}

pub(super) struct State {
    pub(super) dice: Dice,
    pub(super) sabotage: Option<Sabotage>,
    /// Whom to kill, and at which length of `writes`.
    pub(super) crash: Option<(Controller, usize)>,
    /// A status code, and for which request.
    refusal: Option<(u16, Pick)>,
    write_to_hold: Option<String>,
    /// Those that the API server has carried out.
    pub(super) writes: Vec<Call>,
    pub(super) reads: usize,
}

type Pick = Box<dyn FnMut(&Call) -> bool + Send>;

impl Proxy {
    /// One that lets everything through, until it is told to [`refuse`](Self::refuse).
    pub async fn calm(user: &User) -> Self {
        Self::start("", user, Dice { rng: Rng::new(), rate: 0.0 }, Journal::default()).await
    }

    /// Sends a controller through it.
    pub fn flag(&self) -> String {
        format!("--kubeconfig={}", self.kubeconfig.display())
    }

    /// Answers the `nth` request from now that `counts`, from 1, with a 500.
    pub fn refuse(&self, nth: usize, counts: impl Fn(&Call) -> bool + Send + 'static) {
        self.refuse_with(500, nth, counts);
    }

    pub fn refuse_with(
        &self,
        code: u16,
        nth: usize,
        counts: impl Fn(&Call) -> bool + Send + 'static,
    ) {
        let mut seen = 0;
        let picks = move |call: &Call| {
            seen += usize::from(counts(call));
            seen == nth
        };
        self.state().refusal = Some((code, Box::new(picks)));
    }

    /// Whether the request that was to be refused has come.
    pub fn has_refused(&self) -> bool {
        self.state().refusal.is_none()
    }

    /// Lets the next write with `text` in its body land unbeknown to the controller: its reply and
    /// all watch events wait for [`release`](Self::release).
    pub fn hold_news_of(&self, text: impl Into<String>) {
        self.state().write_to_hold = Some(text.into());
    }

    /// Keeps back the events of a resource until [`release`](Self::release).
    pub fn hold_watches_of(&self, resource: &'static str) {
        self.shared.held.send_replace(Held::WatchesOf(resource));
    }

    pub fn release(&self) {
        self.shared.held.send_replace(Held::Nothing);
    }

    pub(super) async fn start(
        name: &'static str,
        user: &User,
        dice: Dice,
        journal: Journal,
    ) -> Self {
        let mut config = user.config().await;
        (config.default_retry, config.read_timeout) = (false, None);
        let upstream = config.try_into().expect("build a Kubernetes client");
        let state = Mutex::new(State {
            dice,
            sabotage: None,
            crash: None,
            refusal: None,
            write_to_hold: None,
            writes: Vec::new(),
            reads: 0,
        });
        let shared = Arc::new(Shared {
            name,
            upstream,
            journal,
            state,
            held: watch::Sender::new(Held::Nothing),
        });

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("listen");
        let server = format!("http://{}", listener.local_addr().expect("a bound socket"));
        let kubeconfig = scratch_dir("proxy").join("kubeconfig");
        let content = json!({
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": server}}],
        });
        std::fs::write(&kubeconfig, content.to_string()).expect("write a kubeconfig");
        let server = AbortOnDropHandle::new(tokio::spawn(accept(listener, shared.clone())));
        Self { kubeconfig, shared, _server: server }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else { continue };
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| shared.clone().answer(request));
        while connections.try_join_next().is_some() {}
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Shared {
    /// An error breaks the connection.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let call = Call { method: head.method.clone(), uri: head.uri.clone() };
        for name in [header::HOST, header::ACCEPT_ENCODING, header::CONTENT_LENGTH] {
            head.headers.remove(name);
        }
        let mut request = Request::from_parts(head, body);

        let (fault, sabotage) = {
            let mut state = self.state.lock();
            state.reads += usize::from(call.is_read());
            let due = state.refusal.take_if(|(_, picks)| picks(&call));
            let planned = due.map(|(code, _)| RequestFault::Refuse(code));
            (planned.or_else(|| state.dice.for_request(&call)), state.sabotage)
        };
        match fault {
            Some(RequestFault::Refuse(code)) => {
                self.fault(&code.to_string(), &call);
                return Ok(refusal(code));
            }
            Some(RequestFault::Delay(delay)) => {
                self.fault("delayed request", &call);
                sleep(delay).await;
            }
            Some(RequestFault::LoseReply) | None => {}
        }
        if let Some(sabotage) = sabotage {
            self.tamper(sabotage, &call, &mut request).await;
        }

        let is_held = call.is_write() && self.starts_holding(request.body());
        let response = self.forward(request).await?;
        if is_held {
            self.released(&call).await;
        }
        if call.is_write() {
            self.journal.note(format_args!("{} {call}: {}", self.name, response.status()));
            if response.status().is_success() {
                self.count_write(&call)?;
            }
        }
        if fault == Some(RequestFault::LoseReply) {
            self.fault("lost reply", &call);
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        let is_stream = call.is_watch() && response.status().is_success();
        Ok(response.map(|body| if is_stream { self.disturb(call, body) } else { body }))
    }

    fn starts_holding(&self, body: &[u8]) -> bool {
        let is_awaited = |text: &mut String| String::from_utf8_lossy(body).contains(&**text);
        let starts = self.state.lock().write_to_hold.take_if(is_awaited).is_some();
        if starts {
            self.held.send_replace(Held::Everything);
        }
        starts
    }

    async fn released(&self, call: &Call) {
        let may_pass = |held: &Held| match held {
            Held::Nothing => true,
            Held::WatchesOf(resource) => !call.is_about(resource),
            Held::Everything => false,
        };
        let _ = self.held.subscribe().wait_for(may_pass).await;
    }

    async fn forward(&self, request: Request<Bytes>) -> io::Result<Response<Body>> {
        let response = self.upstream.send(request.map(Into::into)).await;
        Ok(response
            .map_err(io::Error::other)?
            .map(|it| it.map_err(io::Error::other).boxed_unsync()))
    }

    fn count_write(&self, call: &Call) -> io::Result<()> {
        let mut state = self.state.lock();
        state.writes.push(call.clone());
        let count = state.writes.len();
        let Some((victim, _)) = state.crash.take_if(|(_, at)| *at <= count) else { return Ok(()) };
        victim.process().signal(Signal::KILL);
        self.fault("crash", call);
        Err(io::ErrorKind::ConnectionReset.into())
    }

    fn disturb(self: Arc<Self>, call: Call, body: Body) -> Body {
        // `between` is whether the last chunk ended an event; only then can another be put in.
        let start = Some((self, call, body.into_data_stream(), true));
        let chunks = stream::unfold(start, |watch| async move {
            let (shared, call, mut chunks, between) = watch?;
            let Ok(chunk) = chunks.next().await? else { return Some((Err(cut()), None)) };
            shared.released(&call).await;
            let fault = shared.state.lock().dice.for_event().filter(|_| between);
            match fault {
                Some(WatchFault::Cut) => {
                    shared.fault("dropped watch", &call);
                    return Some((Err(cut()), None));
                }
                Some(WatchFault::Expire) => {
                    shared.fault("expired watch", &call);
                    let event = json!({"type": "ERROR", "object": status(410)});
                    return Some((Ok(Frame::data(format!("{event}\n").into())), None));
                }
                Some(WatchFault::Lag(lag)) => {
                    shared.fault("delayed watch", &call);
                    sleep(lag).await;
                }
                None => {}
            }
            let between = chunk.ends_with(b"\n");
            Some((Ok(Frame::data(chunk)), Some((shared, call, chunks, between))))
        });
        StreamBody::new(chunks).boxed_unsync()
    }

    async fn tamper(&self, sabotage: Sabotage, call: &Call, request: &mut Request<Bytes>) {
        let is_config = call.is_about("configmaps");
        let is_apply = is_config && call.is_write() && call.method == Method::PATCH;
        let mut replace = |from: &str, to: &str| {
            *request.body_mut() = String::from_utf8_lossy(request.body()).replace(from, to).into();
        };
        match sabotage {
            Sabotage::DropWrites if is_apply => {
                *request.uri_mut() =
                    format!("{}&dryRun=All", call.uri).parse().expect("a valid URI");
            }
            Sabotage::DropDeletions if is_config && call.method == Method::DELETE => {
                *request.uri_mut() =
                    format!("{}-absent", call.uri.path()).parse().expect("a valid URI");
            }
            Sabotage::Recreate if is_apply => {
                let deletion = Request::delete(call.uri.path()).body(Bytes::new());
                let _ = self.forward(deletion.expect("a valid request")).await;
            }
            Sabotage::HideSickness if call.is_about("widgets") => replace(SICK, "well"),
            Sabotage::FakeDrift if is_config && call.is_dry_run() => {
                replace(r#""value":""#, r#""value":"drifted"#);
            }
            _ => {}
        }
    }

    fn fault(&self, name: &str, call: &Call) {
        self.journal.fault(name, format_args!("{} {call}", self.name));
    }
}

fn cut() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}

fn status(code: u16) -> Value {
    let reason = match code {
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        429 => "TooManyRequests",
        _ => "InternalError",
    };
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "reason": reason,
        "message": format!("injected {reason}"),
        "code": code,
    })
}

fn refusal(code: u16) -> Response<Body> {
    let body = Full::from(status(code).to_string()).map_err(io::Error::other).boxed_unsync();
    let response =
        Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    response.body(body).expect("a valid status")
}
