//! What a repository holds at a commit, and the edits that lead from one commit to the next.
//!
//! The Kustomization `root` applies `root/`, which has one Kustomization for each folder of `apps/`.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use serde_json::{Value, json};

use super::widgets;

pub(super) const ROOT: &str = "root";

const MAX_APPS: usize = 4;
const MAX_ITEMS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    ConfigMap,
    Secret,
    Widget,
    Deployment,
    Kustomization,
}

impl Kind {
    pub(super) const ALL: [Self; 5] =
        [Self::ConfigMap, Self::Secret, Self::Widget, Self::Deployment, Self::Kustomization];

    pub(super) fn group(self) -> &'static str {
        match self {
            Self::ConfigMap | Self::Secret => "",
            Self::Widget => widgets::GROUP,
            Self::Deployment => "apps",
            Self::Kustomization => "kustomize.toolkit.fluxcd.io",
        }
    }

    pub(super) fn named(self, name: impl Into<String>) -> Id {
        Id { kind: self, name: name.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id {
    pub(super) kind: Kind,
    pub(super) name: String,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}/{}", self.kind, self.name)
    }
}

impl Id {
    /// A manifest whose [`Id::value_in`] is `value`.
    fn manifest(&self, value: &str) -> Value {
        let Self { kind, name } = self;
        let mut manifest = match kind {
            Kind::ConfigMap => json!({"data": {"value": value}}),
            Kind::Secret => json!({"stringData": {"value": value}}),
            Kind::Widget => widgets::manifest(name, value),
            Kind::Deployment => json!({"spec": {
                "selector": {"matchLabels": {"app": name}},
                "template": {
                    "metadata": {"labels": {"app": name, "value": value}},
                    "spec": {"containers": [{"name": "main", "image": "web"}]},
                },
            }}),
            Kind::Kustomization => {
                let mut manifest = kustomization(&format!("apps/{name}"), true);
                if !value.is_empty() {
                    manifest["spec"]["dependsOn"] = json!([{"name": value}]);
                }
                manifest
            }
        };
        manifest["apiVersion"] = format!("{}/v1", kind.group()).trim_start_matches('/').into();
        manifest["kind"] = format!("{kind:?}").into();
        manifest["metadata"]["name"] = name.as_str().into();
        manifest
    }

    /// The one field of a live object that commits change.
    pub(super) fn value_in(&self, object: &Value) -> String {
        use base64::prelude::{BASE64_STANDARD, Engine};
        use weir_lab::Object;

        let text = object.text(match self.kind {
            Kind::ConfigMap | Kind::Secret => "/data/value",
            Kind::Widget => "/spec/value",
            Kind::Deployment => "/spec/template/metadata/labels/value",
            Kind::Kustomization => "/spec/dependsOn/0/name",
        });
        match self.kind {
            Kind::Secret => {
                String::from_utf8_lossy(&BASE64_STANDARD.decode(text).unwrap_or_default()).into()
            }
            _ => text.to_owned(),
        }
    }
}

/// Its timers are an hour, so only wake-ups and retries move it.
pub(super) fn kustomization(path: &str, wait: bool) -> Value {
    json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "spec": {
            "interval": "1h",
            "sourceRef": {"kind": "GitRepository", "name": "repo"},
            "path": path,
            "prune": true,
            "wait": wait,
        },
    })
}

/// A file that keeps a whole folder from being applied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flaw {
    NotYaml,
    Invalid,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct App {
    pub(super) items: BTreeMap<Id, String>,
    pub(super) flaw: Option<Flaw>,
    pub(super) depends_on: Option<String>,
}

impl App {
    /// The reason that it must fail for, if any.
    pub(super) fn failure(&self) -> Option<&'static str> {
        match self.flaw {
            Some(Flaw::NotYaml) => Some("BuildFailed"),
            Some(Flaw::Invalid) => Some("ReconciliationFailed"),
            None => {
                self.items.values().any(|it| widgets::is_sick(it)).then_some("HealthCheckFailed")
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Tree {
    pub(super) apps: BTreeMap<String, App>,
}

impl Tree {
    /// Every object, with the Kustomization that has it and its value.
    pub(super) fn wanted(&self) -> BTreeMap<Id, (&str, &str)> {
        let of_app = self.apps.iter().flat_map(|(name, app)| {
            let itself = (ROOT, app.depends_on.as_deref().unwrap_or_default());
            let items = app.items.iter().map(|(id, value)| (id.clone(), (&**name, &**value)));
            items.chain([(Kind::Kustomization.named(name), itself)])
        });
        of_app.collect()
    }

    pub(super) fn is_sound(&self) -> bool {
        self.apps.values().all(|app| app.failure().is_none())
    }

    pub(super) fn files(&self, namespace: &str) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for (id, (owner, value)) in self.wanted() {
            let folder = if owner == ROOT { ROOT.to_owned() } else { format!("apps/{owner}") };
            let mut manifest = id.manifest(value);
            manifest["metadata"]["namespace"] = namespace.into();
            files.push((format!("{folder}/{}.yaml", id.name), manifest.to_string()));
        }
        for (name, app) in &self.apps {
            files.push((format!("apps/{name}/README"), String::new()));
            let flawed = app.flaw.map(|flaw| match flaw {
                Flaw::NotYaml => "kind: [".to_owned(),
                Flaw::Invalid => json!({
                    "apiVersion": "v1",
                    "kind": "ConfigMap",
                    "metadata": {"name": format!("invalid-{name}"), "namespace": namespace},
                    "data": {"not a key": ""},
                })
                .to_string(),
            });
            files.extend(flawed.map(|content| (format!("apps/{name}/flaw.yaml"), content)));
        }
        files
    }
}

#[derive(Clone, Debug)]
pub(super) struct Commit {
    pub(super) message: String,
    pub(super) tree: Tree,
}

/// Makes commits without end. The number of objects stays small, but no name is used twice.
pub(super) struct Author {
    rng: Rng,
    serial: u32,
    tree: Tree,
    past: Vec<Tree>,
}

impl Author {
    pub(super) fn new(rng: Rng) -> Self {
        Self { rng, serial: 0, tree: Tree::default(), past: Vec::new() }
    }

    pub(super) fn first(&mut self) -> Commit {
        let edits = [Self::add_app, Self::add_app, Self::add, Self::add, Self::add, Self::add];
        let edits = edits.into_iter().filter_map(|edit| edit(self)).collect();
        self.commit(edits)
    }

    /// One to three edits of any kind.
    pub(super) fn any(&mut self) -> Commit {
        let (mut edits, count) = (Vec::new(), self.rng.usize(1..=3));
        if self.rng.bool() {
            edits.extend(self.mend());
        }
        while edits.len() < count {
            edits.extend(match self.rng.u8(..18) {
                0..=1 => self.add(),
                2..=3 => self.change(),
                4..=5 => self.remove(),
                6..=9 => self.relocate(),
                10 => self.rename(),
                11 => self.add_app(),
                12 => self.remove_app(),
                13 => self.rename_app(),
                14..=15 => self.spoil(),
                _ => self.revert(),
            });
        }
        self.commit(edits)
    }

    /// As [`any`](Self::any), but nothing is left broken.
    pub(super) fn sound(&mut self) -> Commit {
        let message = self.any().message;
        self.past.pop();
        let edits = [message].into_iter().chain(self.mend()).collect();
        self.commit(edits)
    }

    /// Renames a Kustomization, takes that back, and then changes something that it may have had.
    pub(super) fn second_thoughts(&mut self) -> [Commit; 3] {
        let before = self.tree.clone();
        let edit = self.rename_app();
        let renamed = self.commit(edit.into_iter().collect());
        self.tree = before;
        let reverted = self.commit(vec!["revert 1".to_owned()]);
        let edits = [Self::remove_app, Self::rename_app, Self::remove, Self::relocate];
        let edit = self.rng.choice(edits).and_then(|edit| edit(self));
        let edits = edit.into_iter().chain(self.add()).collect();
        [renamed, reverted, self.commit(edits)]
    }

    /// Breaks one folder, and changes nothing else.
    pub(super) fn broken(&mut self) -> Commit {
        let edit = std::iter::repeat_with(|| self.spoil()).flatten().take(1).collect();
        self.commit(edit)
    }

    fn commit(&mut self, edits: Vec<String>) -> Commit {
        self.past.push(self.tree.clone());
        Commit { message: edits.join("; "), tree: self.tree.clone() }
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{}", self.serial)
    }

    fn some_app(&mut self) -> Option<String> {
        self.rng.choice(self.tree.apps.keys()).cloned()
    }

    fn items(&self) -> Vec<(String, Id)> {
        let apps = self.tree.apps.iter();
        apps.flat_map(|(name, app)| app.items.keys().map(|id| (name.clone(), id.clone()))).collect()
    }

    fn take_item(&mut self) -> Option<(String, Id, String)> {
        let (app, id) = self.rng.choice(self.items())?;
        let value = self.tree.apps.get_mut(&app)?.items.remove(&id)?;
        Some((app, id, value))
    }

    fn put(&mut self, app: &str, id: &Id, value: String) {
        self.tree.apps.entry(app.to_owned()).or_default().items.insert(id.clone(), value);
    }

    fn add(&mut self) -> Option<String> {
        use Kind::{ConfigMap, Deployment, Secret, Widget};
        let app = self.some_app().filter(|_| self.items().len() < MAX_ITEMS)?;
        let kinds = [ConfigMap, ConfigMap, Secret, Widget, Widget, Widget, Widget, Deployment];
        let (id, value) = (self.rng.choice(kinds)?.named(self.fresh("o")), self.fresh("v"));
        self.put(&app, &id, value);
        Some(format!("add {id} to {app}"))
    }

    fn change(&mut self) -> Option<String> {
        let ((app, id, _), value) = (self.take_item()?, self.fresh("v"));
        self.put(&app, &id, value);
        Some(format!("change {id}"))
    }

    fn remove(&mut self) -> Option<String> {
        self.take_item().map(|(_, id, _)| format!("remove {id}"))
    }

    fn relocate(&mut self) -> Option<String> {
        let to = self.some_app()?;
        let (from, id, value) = self.take_item()?;
        self.put(&to, &id, value);
        (from != to).then(|| format!("move {id} from {from} to {to}"))
    }

    fn rename(&mut self) -> Option<String> {
        let (app, old, value) = self.take_item()?;
        let new = old.kind.named(self.fresh("o"));
        self.put(&app, &new, value);
        Some(format!("rename {old} to {}", new.name))
    }

    fn add_app(&mut self) -> Option<String> {
        (self.tree.apps.len() < MAX_APPS).then(|| {
            let depends_on = self.some_app().filter(|_| self.rng.u8(..3) == 0);
            let name = self.fresh("app");
            let after = depends_on.as_ref().map(|it| format!(" after {it}")).unwrap_or_default();
            self.tree.apps.insert(name.clone(), App { depends_on, ..App::default() });
            format!("add {name}{after}")
        })
    }

    fn remove_app(&mut self) -> Option<String> {
        let name = self.some_app().filter(|_| self.tree.apps.len() > 1)?;
        self.tree.apps.remove(&name);
        self.redirect(&name, None);
        Some(format!("remove {name}"))
    }

    fn rename_app(&mut self) -> Option<String> {
        let (old, new) = (self.some_app()?, self.fresh("app"));
        let app = self.tree.apps.remove(&old)?;
        self.tree.apps.insert(new.clone(), app);
        self.redirect(&old, Some(&new));
        Some(format!("rename {old} to {new}"))
    }

    fn redirect(&mut self, old: &str, new: Option<&str>) {
        for app in self.tree.apps.values_mut().filter(|it| it.depends_on.as_deref() == Some(old)) {
            app.depends_on = new.map(str::to_owned);
        }
    }

    fn spoil(&mut self) -> Option<String> {
        let (name, value) = (self.some_app()?, self.fresh(widgets::SICK));
        let app = self.tree.apps.get_mut(&name)?;
        if let Some(flaw) =
            self.rng.choice([Some(Flaw::NotYaml), Some(Flaw::Invalid), None, None])?
        {
            app.flaw = Some(flaw);
            return Some(format!("break {name}: {flaw:?}"));
        }
        let (id, present) = app.items.iter_mut().find(|(id, _)| id.kind == Kind::Widget)?;
        *present = value;
        Some(format!("make {id} unhealthy"))
    }

    fn mend(&mut self) -> Option<String> {
        (!self.tree.is_sound()).then(|| {
            let cure = self.fresh("v");
            for app in self.tree.apps.values_mut() {
                app.flaw = None;
                let sick = app.items.values_mut().filter(|value| widgets::is_sick(value));
                sick.for_each(|value| value.clone_from(&cure));
            }
            "mend".to_owned()
        })
    }

    fn revert(&mut self) -> Option<String> {
        let back = self.rng.usize(1..=2);
        self.tree = self.past.iter().nth_back(back)?.clone();
        Some(format!("revert {back}"))
    }
}
