//! Runs the controllers under faults, and fuzzes the parsers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use weir_e2e::chaos::{self, Plan, Report, soak};
use weir_lab::Component;

use crate::cargo;

/// More than source-controller needs for the last commit of a rollout.
const ROLLOUT_BLOCKS: u64 = 24;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    mode: Mode,

    /// Make each seed a history of renames that are taken back at once
    #[arg(long, global = true)]
    reverts: bool,

    /// Trials at a time
    #[arg(long, global = true, default_value_t = 6)]
    jobs: usize,

    /// Start no trial after this long, such as 10m
    #[arg(long, global = true, value_name = "DURATION")]
    within: Option<weir_api::Duration>,

    /// Where to keep the plan, journal and logs of a trial that fails
    #[arg(long, global = true, value_name = "DIR", default_value = "target/chaos")]
    out: PathBuf,

    /// Use the binaries beside this one as they are
    #[arg(long, global = true)]
    no_build: bool,
}

#[derive(clap::Subcommand)]
enum Mode {
    /// Run many seeds
    Seeds {
        #[arg(default_value_t = 200)]
        count: u64,

        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
    },
    /// Run some seeds again, each beside an undisturbed run
    Replay {
        #[arg(required = true)]
        seeds: Vec<u64>,

        /// How often, since a seed does not fix the timing
        #[arg(long, default_value_t = 1)]
        times: usize,
    },
    /// Crash a controller after each write of one rollout in turn
    Crashes,
    /// Answer each of kustomize-controller's requests of one rollout with an error in turn
    Refusals,
    /// Let source-controller's disk run full at each block of one rollout in turn
    FullDisk,
    /// Commit steadily, and see that nothing grows
    Soak {
        #[arg(default_value = "30m")]
        time: weir_api::Duration,
    },
}

struct Trial {
    name: String,
    plan: Plan,
    compare: bool,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    if !args.no_build {
        cargo::build(&mut cargo::command(), &cargo::CONTROLLERS, false)?;
    }
    let trial = |name, plan, compare| Trial { name, plan, compare };
    let plan = if args.reverts { Plan::reverts_from_seed } else { Plan::from_seed };
    let trials = match &args.mode {
        Mode::Seeds { count, from } => {
            let seeds = *from..from.saturating_add(*count);
            seeds.map(|seed| trial(format!("seed-{seed}"), plan(seed), false)).collect()
        }
        Mode::Replay { seeds, times } => {
            let runs = (1..=*times).flat_map(|run| seeds.iter().map(move |seed| (run, *seed)));
            runs.map(|(run, seed)| trial(format!("seed-{seed}.{run}"), plan(seed), true)).collect()
        }
        Mode::Crashes => {
            let crashes =
                args.undisturbed().await?.writes.into_iter().flat_map(|(component, count)| {
                    (1..=count).map(move |nth| {
                        let plan = Plan::rollout().crashing(component, nth);
                        trial(format!("{}-write-{nth}", component.name()), plan, false)
                    })
                });
            crashes.collect()
        }
        Mode::Refusals => {
            let Report { writes, reads, .. } = args.undisturbed().await?;
            let own = writes.into_iter().filter(|(it, _)| *it == Component::Kustomize);
            let writes = own.flat_map(|(_, count)| 1..=count).map(|nth| {
                trial(format!("write-{nth}"), Plan::rollout().refusing_write(nth), false)
            });
            let reads = (1..=reads)
                .map(|nth| trial(format!("read-{nth}"), Plan::rollout().refusing_read(nth), false));
            writes.chain(reads).collect()
        }
        Mode::FullDisk => {
            let rooms = (0..ROLLOUT_BLOCKS).map(|blocks| blocks * 4096);
            rooms
                .map(|room| {
                    trial(format!("room-{room}"), Plan::rollout().filling_disk(room), false)
                })
                .collect()
        }
        Mode::Soak { time } => return args.soak(time.to_std()).await,
    };
    args.run_all(trials).await
}

impl Args {
    async fn undisturbed(&self) -> Result<Report> {
        let report = chaos::run(&Plan::rollout()).await;
        ensure!(self.tell("rollout", &report)?, "the rollout fails even undisturbed");
        Ok(report)
    }

    async fn run_all(&self, trials: Vec<Trial>) -> Result<()> {
        let (began, planned) = (Instant::now(), trials.len());
        let has_time = || self.within.is_none_or(|time| began.elapsed() < time.to_std());
        let runs = trials.into_iter().take_while(|_| has_time()).map(|trial| async move {
            let mut report = chaos::run(&trial.plan).await;
            if trial.compare && report.violations.is_empty() {
                report.compare(&chaos::run(&trial.plan.undisturbed()).await);
            }
            (trial.name, report)
        });
        let mut reports = stream::iter(runs).buffer_unordered(self.jobs.max(1));
        let (mut done, mut failed, mut faults) = (0, 0, BTreeMap::<String, u32>::new());
        while let Some((name, report)) = reports.next().await {
            done += 1;
            failed += u32::from(!self.tell(&name, &report)?);
            for (fault, count) in report.faults {
                *faults.entry(fault).or_default() += count;
            }
        }
        println!("Ran {done} of {planned} trials in {:.0?}, with {faults:?}", began.elapsed());
        ensure!(failed == 0, "{failed} failed");
        Ok(())
    }

    async fn soak(&self, time: Duration) -> Result<()> {
        let soak::Soak { commits, trends, report } = soak::run(time).await;
        println!("The peak in each third of {commits} commits:");
        for soak::Trend { controller, measure, peaks: [first, second, third] } in trends {
            println!("{controller:24} {measure:12} {first:8} {second:8} {third:8}");
        }
        ensure!(self.tell("soak", &report)?, "the soak failed");
        Ok(())
    }

    /// Returns whether the trial passed.
    fn tell(&self, name: &str, report: &Report) -> Result<bool> {
        if report.violations.is_empty() {
            println!("{name}: ok");
            return Ok(true);
        }
        let dir = self.out.join(name);
        std::fs::create_dir_all(&dir)?;
        for (paper, text) in &report.papers {
            std::fs::write(dir.join(paper), text)?;
        }
        print!("{name}: FAILED, see {}\n{report}", dir.display());
        Ok(false)
    }
}

#[derive(clap::Args)]
pub(crate) struct FuzzArgs {
    /// For the fuzzer, such as `yaml --time 10m`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

/// In a debug build, where arithmetic that overflows is a panic.
pub(crate) fn fuzz(FuzzArgs { args }: FuzzArgs) -> Result<()> {
    cargo::run(cargo::command().args(["run", "--package", "weir-fuzz", "--"]).args(args))
}
