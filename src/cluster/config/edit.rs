//! Edits to one imposter's stubs.

use super::record::without_responses;
use super::{Change, Edit, StubAddress};
use crate::model::config::{ImposterConfig, NewStub, StubConfig, digest};
use crate::model::{Problem, ProblemKind};

impl Change {
    pub(super) fn edit(
        &mut self,
        port: u16,
        validated_for: Option<u64>,
        edit: &Edit,
    ) -> Result<(), Problem> {
        let imposter = self.state.imposter(port)?.clone();
        if validated_for.is_some_and(|validated| validated != digest(&imposter.fields)) {
            let message = format!(
                "imposter {port} was replaced by a different one while this edit was on its way; \
                 send the edit again"
            );
            return Err(Problem::new(ProblemKind::Conflict, message));
        }
        match edit {
            Edit::Add { .. } => {}
            Edit::Enable(_) => self.allow_overwrite(port, |history| history.switch)?,
            _ => self.allow_overwrite(port, |history| history.stubs)?,
        }
        let mut stubs = imposter.stubs.clone();
        match edit {
            Edit::Add { stub, index } => {
                let index = index.unwrap_or(stubs.len());
                if index > stubs.len() {
                    return Err(bad_insert_index());
                }
                refuse_taken_id(&imposter, stub)?;
                stubs.insert(index, self.store(stub));
            }
            Edit::Replace { at, stub } => {
                let index = find_stub(&imposter, at)?;
                stubs[index] = match at {
                    StubAddress::Index(_) => self.store(stub),
                    StubAddress::Id(_) => stub.stored(stubs[index].key, self.unix_seconds()),
                };
            }
            Edit::Remove { at } => drop(stubs.remove(find_stub(&imposter, at)?)),
            Edit::ReplaceAll(new) => stubs = new.iter().map(|stub| self.store(stub)).collect(),
            Edit::RemoveSpace(space) => stubs.retain(|stub| stub.space.as_deref() != Some(space)),
            Edit::ForgetRecordings => {
                stubs =
                    stubs.into_iter().filter_map(|stub| self.without_recordings(stub)).collect();
            }
            Edit::Enable(enabled) => {
                self.switch(port, *enabled);
                return Ok(());
            }
        }
        self.put_stubs(&imposter, stubs);
        Ok(())
    }

    fn without_recordings(&mut self, stub: StubConfig) -> Option<StubConfig> {
        let json = without_responses(&stub.json, "\"_proxyResponseTime\"", |response| {
            response["is"]["_proxyResponseTime"].is_number()
        })?;
        stub.recorded_for.is_none().then(|| StubConfig { key: self.next_key(), json, ..stub })
    }
}

/// The position of the stub at `address`.
pub fn find_stub(imposter: &ImposterConfig, address: &StubAddress) -> Result<usize, Problem> {
    match address {
        StubAddress::Index(index) if *index < imposter.stubs.len() => Ok(*index),
        StubAddress::Index(_) => Err(Problem::new(
            ProblemKind::BadIndex,
            "'stubIndex' must be a valid integer, representing the array index position of the \
             stub to replace",
        )),
        StubAddress::Id(id) => position_of_id(imposter, id).ok_or_else(|| {
            let message = format!("imposter {} has no stub with the id `{id}`", imposter.port);
            Problem::new(ProblemKind::NotFound, message)
        }),
    }
}

pub fn bad_insert_index() -> Problem {
    Problem::bad_data("'index' must be between 0 and the length of the stubs array")
}

fn position_of_id(imposter: &ImposterConfig, id: &str) -> Option<usize> {
    imposter.stubs.iter().position(|stub| stub.id.as_deref() == Some(id))
}

fn refuse_taken_id(imposter: &ImposterConfig, stub: &NewStub) -> Result<(), Problem> {
    let Some(id) = stub.id.as_deref().filter(|id| position_of_id(imposter, id).is_some()) else {
        return Ok(());
    };
    let port = imposter.port;
    let message = format!(
        "imposter {port} already has a stub with the id `{id}`; choose another id, or PUT to \
         /imposters/{port}/stubs/by-id/{id}"
    );
    Err(Problem::new(ProblemKind::Conflict, message))
}
