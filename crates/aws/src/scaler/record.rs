//! Keeps the scaler's memory: in the process, and in one DynamoDB item if there is a table.

use std::cell::RefCell;
use std::time::Duration;

use ballast_core::fleet::Memory;
use ballast_core::settings::CapacitySettings;
use tokio::time::Instant;

use crate::Error;
use crate::api::{Aws, Item};
use crate::error::{Kind, within};

/// Scale-out doesn't wait longer than this for the record.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Record {
    table: Option<String>,
    id: String,
    memory: RefCell<Memory>,
    /// The item as it was last read or written.
    stored: RefCell<Option<Item>>,
}

impl Record {
    pub(super) fn new(settings: &CapacitySettings) -> Self {
        Self {
            table: settings.state_table.clone(),
            id: settings.cluster.name().to_owned(),
            memory: RefCell::default(),
            stored: RefCell::default(),
        }
    }

    /// The memory of a mode that uses no table.
    pub(super) fn in_process(&self) -> Memory {
        self.memory.borrow().clone()
    }

    pub(super) fn keep_in_process(&self, memory: Memory) {
        self.memory.replace(memory);
    }

    /// The memory, and whether the item could be read. Unless another process has written the item
    /// since, this process's own is as new or newer.
    pub(super) async fn load(&self, aws: &impl Aws) -> (Memory, Result<(), Error>) {
        let Some(table) = &self.table else { return (self.memory.borrow().clone(), Ok(())) };
        let outcome = read_item(aws, table, &self.id).await.map(|item| {
            if let Some(item) = item.as_ref().filter(|_| item != *self.stored.borrow()) {
                self.memory.replace(Memory::read(&item.body));
            }
            self.stored.replace(item);
        });
        (self.memory.borrow().clone(), outcome)
    }

    /// Writes the item if it `was_read` in this run and the memory has changed.
    pub(super) async fn save(
        &self,
        aws: &impl Aws,
        memory: Memory,
        was_read: bool,
    ) -> Result<(), Error> {
        self.memory.replace(memory);
        let Some(table) = self.table.as_ref().filter(|_| was_read) else { return Ok(()) };
        let body = self.memory.borrow().to_body();
        let last_revision = match &*self.stored.borrow() {
            Some(stored) if stored.body == body => return Ok(()),
            stored => stored.as_ref().map(|stored| stored.revision),
        };
        let item = Item { revision: last_revision.map_or(1, |last| last.wrapping_add(1)), body };
        let put = aws.put_item(table, &self.id, &item, last_revision);
        match within(Instant::now() + PATIENCE, "dynamodb:PutItem", put).await {
            // A run that overlapped this one saw the same cluster, and the next reads what it wrote.
            Err(error) if error.kind == Kind::Conflict => Ok(()),
            result => result.map(|()| drop(self.stored.replace(Some(item)))),
        }
    }
}

pub(crate) async fn read_item(
    aws: &impl Aws,
    table: &str,
    id: &str,
) -> Result<Option<Item>, Error> {
    within(Instant::now() + PATIENCE, "dynamodb:GetItem", aws.get_item(table, id)).await
}
