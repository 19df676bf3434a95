//! Steady commits for a long time, with no faults. What the controllers hold must not grow.

use std::fs;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, MissedTickBehavior, interval};
use weir_lab::Lab;

use super::checks::Check;
use super::history::Author;
use super::rig::{Member, Needs, Rig};
use super::trial::{Report, conclude, rest, settle};

const BETWEEN_COMMITS: Duration = Duration::from_secs(3);

/// Each measure, with how much it may rise beyond a fifth and still count as flat.
const MEASURES: [(&str, u64); 5] =
    [("memory KiB", 2048), ("descriptors", 8), ("tasks", 16), ("disk KiB", 1024), ("series", 40)];

/// The peak of one measure in each third of the run. The first third is for caches to fill.
pub struct Trend {
    pub controller: &'static str,
    pub measure: &'static str,
    pub peaks: [u64; 3],
}

pub struct Soak {
    pub commits: usize,
    pub trends: Vec<Trend>,
    pub report: Report,
}

pub async fn run(time: Duration) -> Soak {
    let mut rng = Rng::with_seed(0);
    let mut author = Author::new(rng.fork());
    let needs = Needs { root_waits: true, ..Needs::default() };
    let mut rig = Rig::start(&Lab::shared().await, rng, needs).await;
    rig.push(&author.first()).await;
    settle(&rig).await;

    let mut peaks = vec![[[0; 3]; MEASURES.len()]; rig.members.len()];
    let (began, mut ticks, mut commits) = (Instant::now(), interval(BETWEEN_COMMITS), 2);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while began.elapsed() < time {
        let third = (began.elapsed().div_duration_f64(time) * 3.0) as usize;
        rig.push(&author.any()).await;
        commits += 1;
        ticks.tick().await;
        for (member, peaks) in rig.members.iter().zip(&mut peaks) {
            for (value, peaks) in sample(member).await.into_iter().zip(peaks) {
                peaks[third.min(2)] = peaks[third.min(2)].max(value);
            }
        }
    }
    rig.push(&author.sound()).await;
    let mut violations = match settle(&rig).await {
        true => rest(&rig).await,
        false => rig.judge(|evidence| evidence.unsettled()),
    };
    violations.extend(rig.judge(|evidence| evidence.misdeeds()));

    let mut trends = Vec::new();
    for (member, peaks) in rig.members.iter().zip(peaks) {
        let controller = member.component.name();
        for ((measure, slack), peaks) in MEASURES.into_iter().zip(peaks) {
            let earlier = peaks[0].max(peaks[1]);
            if peaks[2] > earlier + earlier / 5 + slack {
                violations.push(Check::Runs.failed(format!("{controller}: {measure} {peaks:?}")));
            }
            trends.push(Trend { controller, measure, peaks });
        }
    }
    Soak { commits, trends, report: conclude(&rig, Report { violations, ..Report::default() }) }
}

/// In the order of [`MEASURES`].
async fn sample(Member { controller, .. }: &Member) -> [u64; MEASURES.len()] {
    let metrics = controller.metrics().await;
    let gauge = |name| metrics.get(name, &[]).unwrap_or_else(|| panic!("no metric {name}")) as u64;
    // The log is the lab's doing.
    let disk = size(controller.dir()).saturating_sub(size(&controller.dir().join("log")));
    [
        gauge("process_resident_memory_bytes") / 1024,
        gauge("process_open_fds"),
        gauge("weir_tasks"),
        disk / 1024,
        metrics.text().lines().filter(|line| !line.starts_with('#')).count() as u64,
    ]
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => fs::symlink_metadata(path).map_or(0, |metadata| metadata.len()),
    }
}
