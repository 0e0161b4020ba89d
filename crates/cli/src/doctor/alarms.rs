//! Checks that somebody would hear of a fault.

use std::collections::BTreeMap;

use ballast_aws::operator::Silence;
use ballast_core::log::counted;

use super::facts::{Facts, Known, Unknown};
use super::{Outcome, finding, ok};
use crate::output::some_of;

pub(super) fn notify(facts: &Facts) -> Known<Outcome> {
    let alerts = facts.alerts.as_ref()?;
    alerts.first().ok_or_else(|| Unknown("no alarm on Ballast was found".into()))?;
    let mut silent = BTreeMap::<_, Vec<_>>::new();
    for alert in alerts {
        alert.silence.iter().for_each(|why| silent.entry(why).or_default().push(&alert.name));
    }
    if silent.is_empty() {
        return ok(format!("{} would notify somebody", counted(alerts.len(), "alarm")));
    }
    let (problems, mut remedies): (Vec<_>, Vec<_>) = silent
        .into_iter()
        .map(|(why, names)| {
            let (why, remedy) = explain(why);
            (format!("nobody would hear of {}, as {why}", some_of(&names, 2)), remedy)
        })
        .unzip();
    remedies.dedup();
    finding(problems.join("; "), remedies.join(" "))
}

fn explain(silence: &Silence) -> (String, &'static str) {
    match silence {
        Silence::NoAction => (
            "there is no alarm action".into(),
            "Deploy with AlertTopicArn, or alert_topic_arns in Terraform.",
        ),
        Silence::Disabled => {
            ("actions are disabled".into(), "Run aws cloudwatch enable-alarm-actions.")
        }
        Silence::NoSubscription(topic) => (
            format!("the topic {topic} has no confirmed subscription"),
            "Subscribe to the topic, and confirm the subscription.",
        ),
        Silence::NoTopic(topic) => {
            (format!("the topic {topic} does not exist"), "Deploy with a topic that exists.")
        }
    }
}
