//! `ballast demo`.

use std::process::ExitCode;

use anyhow::Result;
use ballast_core::log::counted;
use ballast_lab::Rig;
use ballast_sim::{ServiceSpec, Sim, TaskSpec, Topic, virtual_time};

use crate::output::{BOLD, paragraph, print};
use crate::timeline::Timeline;

/// Play a short story on a simulated cluster; this needs no AWS account
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ballast demo\n  ballast")]
pub(crate) struct Args {}

pub(crate) fn run() -> Result<ExitCode> {
    virtual_time(play()).map(|()| ExitCode::SUCCESS)
}

async fn play() -> Result<()> {
    let mut rig = Rig::new(Sim::new(1));
    {
        let mut world = rig.world();
        world.groups[0].zones = 1;
        world.add_hosts(2);
        let task = TaskSpec { deregister_seconds: 30, ..TaskSpec::sized(512, 512) };
        world.add_service(ServiceSpec::new("web", 5, task));
        world.record.events.clear();
    }
    rig.deploy_drainer(&[])?;
    rig.deploy_scaler(&[("SCALING_MODE", "direct")])?;
    print(paragraph(
        "Ballast's two functions, on a simulated cluster: 2 hosts with room for 4 tasks each, \
         and a service of 5 tasks. SchedulableContainers is how many more fit.",
    ))?;

    let timeline = Timeline::without(&[Topic::Task, Topic::Queue, Topic::Group]);
    let mut story = Story { rig, timeline };
    story.chapter("All is calm.", 110).await?;
    story.rig.world().set_desired("web", 13);
    story.chapter("Load rises, and hosts come in one step.", 240).await?;
    story.rig.world().set_desired("web", 9);
    story.chapter("Load falls, and a spare host is retired.", 600).await?;
    let busiest = story.rig.world().hosts().into_iter().max_by_key(|host| host.tasks());
    story.rig.world().terminate(&busiest.map(|host| host.id).unwrap_or_default(), false);
    story.chapter("The group replaces a busy host, which drains first.", 240).await?;

    let world = story.rig.world();
    let (record, gauge) = (&world.record, world.gauge());
    print(format!(
        "\n{BOLD}Summary{BOLD:#}\n{} launched, {} released, {} moved, {} cut.\n\
         {} of {} tasks run on {}.\n\n\
         Next: `ballast simulate` compares scaling modes; `ballast --help` has the rest.",
        counted(record.launches, "host"),
        record.endings.len(),
        counted(record.tasks_moved, "task"),
        record.tasks_cut(),
        gauge.wanted - gauge.short,
        gauge.wanted,
        counted(gauge.hosts, "host"),
    ))
}

struct Story {
    rig: Rig,
    timeline: Timeline,
}

impl Story {
    async fn chapter(&mut self, title: &str, seconds: u64) -> Result<()> {
        self.rig.run(seconds).await;
        print(format!("\n{BOLD}{title}{BOLD:#}\n{}", self.timeline.take(&self.rig).join("\n")))
    }
}
