//! SQS's SendMessage and CloudWatch's PutMetricData.

use super::{Fault, check_length, last_part};
use crate::lambda::INVOCATION;
use crate::record::{Sample, Topic};
use crate::{QUEUE_URL, World};

const MOST_DELAY_SECONDS: i64 = 900;
const MOST_MESSAGE_BYTES: usize = 1 << 20;

/// A value to publish.
#[derive(Debug)]
pub struct Datum<'a> {
    pub name: &'a str,
    pub dimensions: Vec<(&'a str, &'a str)>,
    pub unit: &'a str,
    pub value: Option<f64>,
}

fn invalid(message: &str) -> Fault {
    Fault::new("InvalidParameterValue", message)
}

impl World {
    /// Returns the message's id.
    pub fn send_message(&mut self, url: &str, body: &str, delay: i64) -> Result<u64, Fault> {
        if last_part(url) != last_part(QUEUE_URL) {
            return Err(Fault::new("QueueDoesNotExist", "The specified queue does not exist."));
        }
        if !(0..=MOST_DELAY_SECONDS).contains(&delay) || body.len() > MOST_MESSAGE_BYTES {
            return Err(invalid("The delay or the size is out of range."));
        }
        let depth = INVOCATION.try_with(|invocation| invocation.depth).unwrap_or(0);
        let id = self.enqueue(body.to_owned(), delay.unsigned_abs(), depth);
        self.note(Topic::Queue, "", format!("gets a message, delayed by {delay} s"));
        Ok(id)
    }

    pub fn put_metric_data(&mut self, namespace: &str, data: &[Datum<'_>]) -> Result<(), Fault> {
        check_length("MetricData", data.len(), 1000)?;
        let is_own = !namespace.is_empty() && !namespace.starts_with("AWS/");
        for Datum { name, dimensions, unit, value } in data {
            let value = value.filter(|_| is_own);
            let value = value.ok_or_else(|| invalid("The value or the namespace is invalid."))?;
            self.note(Topic::Metric, *name, format!("is {value}"));
            self.record.metrics.push(Sample {
                at: self.now(),
                namespace: namespace.to_owned(),
                name: (*name).to_owned(),
                dimensions: dimensions.iter().map(|&(n, v)| (n.to_owned(), v.to_owned())).collect(),
                unit: (*unit).to_owned(),
                value,
            });
        }
        Ok(())
    }
}
