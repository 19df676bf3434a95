//! From files to a chart, by the rules of Helm's loader.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use weir_yaml::Reader;

use super::{Chart, Files, Limits, Room, parsable};
use crate::{
    Dependency, Error, Metadata,
    metadata::CHART_FILE,
    values::{VALUES_FILE, read_mapping},
};

const MAX_DEPTH: usize = 16;

impl Chart {
    /// Loads a packaged chart.
    pub fn from_package(package: &[u8], limits: Limits) -> Result<Self, Error> {
        Self::from_files(open(package, limits)?, limits)
    }

    /// Checks that `package` is a chart and says which, without loading its subcharts or values.
    pub fn inspect(package: &[u8], limits: Limits) -> Result<Metadata, Error> {
        let files = open(package, limits)?;
        let chart_file = files.get(CHART_FILE).ok_or_else(no_chart_file)?;
        Metadata::parse(parsable(CHART_FILE, chart_file, limits.file_bytes)?)
    }

    pub(crate) fn from_files(files: Files, limits: Limits) -> Result<Self, Error> {
        let mut room = limits.room();
        files.values().try_for_each(|content| room.take(content))?;
        let mut yaml = Yaml { reader: Reader::default(), file_bytes: limits.file_bytes };
        load(files, &mut room, &mut yaml, 0)
    }
}

/// Parses the files of a chart and its subcharts, which share one limit on values and on aliases.
struct Yaml {
    reader: Reader,
    file_bytes: u64,
}

impl Yaml {
    fn mapping(&mut self, path: &str, content: &[u8]) -> Result<Map<String, Value>, Error> {
        read_mapping(&mut self.reader, path, parsable(path, content, self.file_bytes)?)
    }
}

fn no_chart_file() -> Error {
    Error::file(CHART_FILE, "the file is missing")
}

fn open(package: &[u8], limits: Limits) -> Result<Files, Error> {
    if package.len() as u64 > limits.package_bytes {
        return Err(Error::Limit(format!(
            "the package is larger than the limit of {} bytes",
            limits.package_bytes
        )));
    }
    unpack(package, &mut limits.room())
}

/// The files of a package, less the one directory that they are all in.
fn unpack(package: &[u8], room: &mut Room) -> Result<Files, Error> {
    let mut files = Files::new();
    let limits = weir_artifact::Limits { bytes: room.bytes, entries: room.files };
    let read = weir_artifact::read_files(package, limits, |file| {
        // Old versions of Helm wrote backslashes on Windows.
        if let Some((_, path)) = file.path.replace('\\', "/").split_once('/') {
            files.insert(crate::tree::clean(path), file.bytes);
        }
        Ok(())
    });
    match read {
        Err(weir_artifact::Error::TooLarge(_) | weir_artifact::Error::TooManyEntries(_)) => {
            return Err(room.exceeded());
        }
        other => other?,
    }
    files.values().try_for_each(|content| room.take(content))?;
    Ok(files)
}

fn load(all: Files, room: &mut Room, yaml: &mut Yaml, depth: usize) -> Result<Chart, Error> {
    if depth > MAX_DEPTH {
        return Err(Error::Limit(format!("subcharts are nested more than {MAX_DEPTH} deep")));
    }
    let (mut files, nested) = separate_subcharts(all);
    let fields = yaml.mapping(CHART_FILE, &files.remove(CHART_FILE).ok_or_else(no_chart_file)?)?;
    let metadata =
        Metadata::from_fields(&fields).map_err(|problem| Error::file(CHART_FILE, problem))?;
    if let Some(values) = files.get(VALUES_FILE) {
        yaml.mapping(VALUES_FILE, values)?;
    }
    let mut dependencies = Dependency::list(CHART_FILE, &fields)?.unwrap_or_default();
    // Each of these overrides those before it.
    for path in ["requirements.yaml", "Chart.lock", "requirements.lock"] {
        if let Some(content) = files.get(path) {
            dependencies =
                Dependency::list(path, &yaml.mapping(path, content)?)?.unwrap_or(dependencies);
        }
    }
    let mut subcharts = Vec::new();
    for (name, mut files) in nested {
        let files = match files.remove("") {
            Some(package) => unpack(&package, room),
            None => Ok(files),
        };
        let subchart = files.and_then(|files| load(files, room, yaml, depth + 1));
        subcharts.push(subchart.map_err(|error| error.within(&format!("charts/{name}")))?);
    }
    let parsed_bytes =
        mapping_bytes(&fields) + dependencies.iter().map(dependency_bytes).sum::<usize>();
    let file_bytes = yaml.file_bytes;
    Ok(Chart { metadata, fields, dependencies, parsed_bytes, files, subcharts, file_bytes })
}

fn mapping_bytes(fields: &Map<String, Value>) -> usize {
    fields.iter().map(|(key, value)| size_of::<String>() + key.len() + value_bytes(value)).sum()
}

fn value_bytes(value: &Value) -> usize {
    let own = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(value_bytes).sum(),
        Value::Object(fields) => mapping_bytes(fields),
        _ => 0,
    };
    size_of::<Value>() + own
}

fn dependency_bytes(Dependency { name, version, repository, alias }: &Dependency) -> usize {
    let texts = [name, version, repository].into_iter().chain(alias);
    size_of::<Dependency>() + texts.map(String::len).sum::<usize>()
}

/// A chart's own files, and those of each entry of `charts/`. A packaged entry is one file with no path.
fn separate_subcharts(all: Files) -> (Files, BTreeMap<String, Files>) {
    let (mut own, mut nested) = (Files::new(), BTreeMap::<String, Files>::new());
    for (path, content) in all {
        let Some(below) = path.strip_prefix("charts/").filter(|below| !below.ends_with(".prov"))
        else {
            own.insert(path, content);
            continue;
        };
        let (name, path) = below.split_once('/').unwrap_or((below, ""));
        if !name.starts_with(['_', '.']) {
            nested.entry(name.to_owned()).or_default().insert(path.to_owned(), content);
        }
    }
    (own, nested)
}
