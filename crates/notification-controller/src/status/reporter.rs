//! Follows Kustomizations and hears events, and tells each Provider's desk what they mean.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, mpsc};
use weir_api::kustomize::SourceKind;
use weir_api::notification::{FluxKind, Provider};
use weir_api::{Artifact, reason};
use weir_runtime::{Backoff, Key, Store, describe, within_deadline};

use super::board::{Claimant, Wish};
use super::desk::Desk;
use super::rollout::{Clue, Rollout};
use super::{has_open_statuses, open, report};
use crate::alert::{Route, Router, merged, warn};
use crate::delivery::{Loss, Post};
use crate::objects;
use crate::provider::forge::State;
use crate::provider::{Class, Notification};

const PENDING: &str = "weir.gitops/pending";
/// The safety net, and the pace at which boards are tidied.
const REVIEW: Duration = Duration::from_mins(5);
/// For a review that comes early, because a source could not be read.
const RETRY: Backoff = Backoff { first: Duration::from_secs(1), limit: REVIEW };
/// How long after a Kustomization's end its last events may arrive.
const AFTERLIFE: Duration = Duration::from_mins(15);

pub(crate) struct Reporter {
    post: Post,
    router: Arc<Router>,
    rollouts: Store<Rollout>,
    /// By the Provider's UID.
    desks: Mutex<HashMap<String, Arc<Desk>>>,
    /// Keeps the desks waiting during a review, in which a success may be judged before a failure
    /// of the same context.
    reviewing: Arc<RwLock<()>>,
    /// A source could not be read since the last review began, so a status may be missing.
    has_gaps: AtomicBool,
    /// When Kustomizations were deleted, by UID.
    departed: Mutex<HashMap<String, Instant>>,
    inbox: mpsc::UnboundedSender<(Key, Update)>,
}

enum Update {
    /// Every version is seen, so a verdict counts even if the next commit follows at once.
    Changed(Box<Rollout>),
    Deleted,
    Clue(Clue),
}

struct Followed {
    rollout: Box<Rollout>,
    clue: Option<Clue>,
}

impl Reporter {
    pub(crate) fn start(post: Post, router: Arc<Router>) -> Arc<Self> {
        let runtime = post.runtime().clone();
        let (inbox, updates) = mpsc::unbounded_channel();
        let rollouts = runtime.watch("");
        let this = Arc::new(Self {
            post,
            router,
            rollouts,
            desks: Mutex::default(),
            reviewing: Arc::default(),
            has_gaps: AtomicBool::new(false),
            departed: Mutex::default(),
            inbox,
        });

        let listener = this.clone();
        this.rollouts.on_change(move |change| {
            if let (Some(old), None) = (change.old, change.new) {
                listener.departed.lock().extend(old.uid().map(|uid| (uid, Instant::now())));
            }
            let update =
                change.new.map_or(Update::Deleted, |new| Update::Changed(Box::new(new.clone())));
            let _ = listener.inbox.send((change.key.clone(), update));
        });
        runtime.spawn("commit statuses", this.clone().follow(updates));
        this
    }

    /// Takes an event that an Alert has for a commit-status Provider.
    pub(crate) fn hear(&self, provider: &Arc<Provider>, news: &Notification) {
        if news.kind() == FluxKind::Kustomization.as_str() && !self.needs_event(news) {
            return;
        }
        let Some((state, commit)) = report::state(news).zip(report::commit(news)) else { return };
        if report::is_digest(news, &commit, self.is_from_git(news)) {
            return;
        }
        let claimant = Claimant::Sender { object: news.object(), alert: news.alert.name_any() };
        let wishes = Vec::from_iter(self.wish(provider, news, commit, state));
        self.claim(&self.desk(provider), claimant, wishes, "superseded");
    }

    /// Whether the event's revision is that of a GitRepository.
    fn is_from_git(&self, news: &Notification) -> bool {
        if news.kind() != FluxKind::Kustomization.as_str() {
            return news.kind() == FluxKind::GitRepository.as_str();
        }
        let rollout = self.rollouts.get(&Key::new(news.namespace(), news.name()));
        rollout.is_some_and(|rollout| rollout.spec.source_ref.kind == SourceKind::GitRepository)
    }

    /// Whether a Kustomization's event says something that its status cannot.
    fn needs_event(&self, news: &Notification) -> bool {
        let key = Key::new(news.namespace(), news.name());
        let Some(rollout) = self.rollouts.get(&key) else {
            return !self.departed.lock().contains_key(news.uid());
        };
        if let Some(clue) = Clue::of(news) {
            let _ = self.inbox.send((key, Update::Clue(clue)));
        }
        rollout.metadata.deletion_timestamp.is_none()
            && (!rollout.has_status() || names_another_commit(news))
    }

    async fn follow(self: Arc<Self>, mut updates: mpsc::UnboundedReceiver<(Key, Update)>) {
        let review = self.review_bell();
        let mut timer = tokio::time::interval(REVIEW);
        let mut followed = BTreeMap::new();
        let mut start = std::pin::pin!(async {
            self.post.runtime().leading().await;
            self.router.synced().await;
            self.rollouts.synced().await;
        });
        let (mut leading, mut retries) = (false, 0);
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                _ = updates.recv_many(&mut batch, 64) => {}
                () = &mut start, if !leading => {
                    // What has arrived so far is the past, of which only the outcome counts.
                    while let Ok((key, update)) = updates.try_recv() {
                        apply(&mut followed, &key, update);
                    }
                    leading = true;
                }
                () = review.notified() => {}
                _ = timer.tick() => self.departed.lock().retain(|_, deleted| deleted.elapsed() < AFTERLIFE),
            }
            let reviews = batch.is_empty() && leading;
            let is_retry_due = !reviews && self.has_gaps.load(Ordering::Relaxed);
            if reviews {
                self.review(&followed).await;
            }
            for (key, update) in batch {
                if apply(&mut followed, &key, update) && leading {
                    self.judge(&key, followed.get(&key)).await;
                }
            }
            if !self.has_gaps.load(Ordering::Relaxed) {
                retries = 0;
            } else if !is_retry_due {
                timer.reset_after(RETRY.delay(retries));
                retries = retries.saturating_add(1);
            }
        }
    }

    /// Rings when an Alert or a Provider has been edited.
    fn review_bell(&self) -> Arc<Notify> {
        let bell = Arc::new(Notify::new());
        let ring = bell.clone();
        self.router.alerts.on_change(move |_| ring.notify_one());
        let ring = bell.clone();
        self.router.providers.on_change(move |change| {
            if change.affects(|p| {
                (
                    &p.metadata.uid,
                    p.metadata.generation,
                    &p.metadata.deletion_timestamp,
                    wants_pending(p),
                )
            }) {
                ring.notify_one();
            }
        });
        bell
    }

    async fn review(&self, followed: &BTreeMap<Key, Followed>) {
        let _reviewing = self.reviewing.write().await;
        self.has_gaps.store(false, Ordering::Relaxed);
        for provider in self.router.providers.all() {
            if Class::of(provider.spec.type_) == Class::CommitStatus && has_open_statuses(&provider)
            {
                self.desk(&provider).edit(|board, now| board.adopt(open::noted(&provider), now));
            }
        }
        for (key, one) in followed {
            self.judge(key, Some(one)).await;
            tokio::task::consume_budget().await;
        }
        self.desks.lock().retain(|_, desk| {
            desk.edit(|board, now| board.tidy(now));
            desk.provider(&self.post).is_some()
        });
    }

    /// Brings every desk up to date with one Kustomization.
    async fn judge(&self, key: &Key, followed: Option<&Followed>) {
        let claimant = Claimant::Kustomization(key.clone());
        let Some(followed) = followed else {
            for desk in self.desks.lock().values() {
                desk.edit(|board, now| {
                    board.release(&claimant, "the Kustomization was deleted", now)
                });
            }
            return;
        };
        let (mut wishes, why) = match self.wishes(followed).await {
            Ok(wishes) => (wishes, "no verdict will be reported"),
            Err(why) => (HashMap::new(), why),
        };
        let desks = self.desks.lock().clone();
        for (uid, desk) in desks {
            self.claim(&desk, claimant.clone(), wishes.remove(&uid).unwrap_or_default(), why);
        }
    }

    /// The statuses that a Kustomization calls for, by the UID of a Provider that has a desk.
    async fn wishes(
        &self,
        Followed { rollout, clue }: &Followed,
    ) -> Result<HashMap<String, Vec<Wish>>, &'static str> {
        let clue = clue.as_ref();
        let is_heard = || {
            self.router
                .providers
                .all()
                .iter()
                .any(|p| Class::of(p.spec.type_) == Class::CommitStatus)
        };
        let artifact = if rollout.needs_artifact(clue) && is_heard() {
            self.artifact(rollout).await
        } else {
            None
        };
        let (state, event) = rollout.verdict(artifact.as_ref(), clue, Timestamp::now())?;

        let mut wishes: HashMap<_, Vec<_>> = HashMap::new();
        for Route { alert, provider } in self.router.of_status(&event, rollout.labels()) {
            if Class::of(provider.spec.type_) != Class::CommitStatus
                || state == State::Pending && !wants_pending(&provider)
            {
                continue;
            }
            let news = Notification { event: merged(&event, &alert.spec).0, alert };
            let from_git = rollout.spec.source_ref.kind == SourceKind::GitRepository;
            let commit = report::built_commit(&news)
                .filter(|commit| !report::is_digest(&news, commit, from_git));
            if let Some(commit) = commit.filter(|_| !names_another_commit(&news)) {
                self.desk(&provider);
                wishes
                    .entry(provider.uid().unwrap_or_default())
                    .or_default()
                    .extend(self.wish(&provider, &news, commit, state));
            }
        }
        Ok(wishes)
    }

    async fn artifact(&self, rollout: &Rollout) -> Option<Artifact> {
        let (key, source) = (Key::of(rollout), &rollout.spec.source_ref);
        let read = async {
            let kind = FluxKind::ALL
                .iter()
                .find(|kind| kind.as_str() == source.kind.as_str())
                .ok_or("unknown kind")?;
            let namespace = source.namespace.as_deref().unwrap_or(&key.namespace);
            let api = objects::api(
                self.post.runtime().client(),
                "source.toolkit.fluxcd.io/v1",
                *kind,
                namespace,
            )?;
            within_deadline(api.get_opt(objects::valid_name(&source.name)?))
                .await
                .map_err(|error| describe(&error))
        };
        let Key { namespace, name } = &key;
        let source = read.await.inspect_err(|error: &String| {
            self.has_gaps.store(true, Ordering::Relaxed);
            tracing::error!(
                controllerKind = "Kustomization",
                name,
                namespace,
                error,
                "cannot read the source to find the commit"
            );
        });
        serde_json::from_value(source.ok()??.data["status"]["artifact"].clone()).ok()
    }

    fn wish(
        &self,
        provider: &Provider,
        news: &Notification,
        commit: String,
        state: State,
    ) -> Option<Wish> {
        let report = report::report(provider, news, commit, state).inspect_err(|problem| {
            let message = format!(
                "no status for {}: Provider '{}': {problem}",
                news.object(),
                provider.name_any()
            );
            warn(self.post.runtime(), &*news.alert, reason::NOTIFICATION_DISPATCH_FAILED, message);
        });
        Some(Wish { report: report.ok()?, alert: Some(news.alert.clone()) })
    }

    fn claim(&self, desk: &Desk, claimant: Claimant, wishes: Vec<Wish>, why: &str) {
        for wish in desk.edit(|board, now| board.claim(claimant, wishes, why, now)) {
            if let Some(provider) = desk.provider(&self.post) {
                self.post.tally.dropped(&provider, wish.alert.as_deref(), Loss::Overflow);
            }
        }
    }

    fn desk(&self, provider: &Arc<Provider>) -> Arc<Desk> {
        let mut desks = self.desks.lock();
        let uid = provider.uid().unwrap_or_default();
        if desks.get(&uid).is_some_and(|desk| desk.is_closed()) {
            desks.remove(&uid);
        }
        desks
            .entry(uid)
            .or_insert_with(|| Desk::start(&self.post, provider.clone(), self.reviewing.clone()))
            .clone()
    }
}

/// Returns whether there is anything new to judge.
fn apply(followed: &mut BTreeMap<Key, Followed>, key: &Key, update: Update) -> bool {
    match update {
        Update::Changed(rollout) => {
            let clue = followed
                .remove(key)
                .and_then(|earlier| earlier.clue)
                .filter(|_| rollout.state() != Ok(State::Success));
            followed.insert(key.clone(), Followed { rollout, clue });
            true
        }
        Update::Deleted => followed.remove(key).is_some(),
        Update::Clue(clue) => {
            followed.get_mut(key).is_some_and(|one| one.clue.replace(clue) != one.clue)
        }
    }
}

/// A `commit` annotation can change while the status is still that of the commit before, so only
/// an event can tie a verdict to it.
fn names_another_commit(news: &Notification) -> bool {
    report::commit(news) != report::built_commit(news)
}

fn wants_pending(provider: &Provider) -> bool {
    provider.annotations().get(PENDING).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}
