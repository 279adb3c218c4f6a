//! An imposter's stubs: by index, by id and by space.

use http::StatusCode;
use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::imposters::show_edited;
use super::journal::{self, Activity};
use super::request::{parse_body, take_member};
use super::views::{self, Form, Viewer};
use super::write::{Done, Subject, Unfinished, WriteAnswer};
use super::{AdminRequest, AdminState, Answer, Validator, compute, off_thread, reply};
use crate::cluster::config::{Edit, Op, StubAddress, bad_insert_index, find_stub};
use crate::model::Problem;
use crate::model::config::{ImposterConfig, digest};

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default()
        .routes(routes!(list_stubs, add_stub, replace_stubs))
        .routes(routes!(get_stub, replace_stub, delete_stub))
        .routes(routes!(get_stub_by_id, replace_stub_by_id, delete_stub_by_id))
        .routes(routes!(list_space_stubs, add_space_stub))
        .routes(routes!(tear_down_space))
}

impl AdminRequest {
    /// Commits the edit that `build` makes for the imposter that the path names.
    pub(super) async fn edit(
        &self,
        build: impl FnOnce(&Validator<'_>, &ImposterConfig) -> Result<Edit, Problem> + Send + 'static,
    ) -> Result<Done, Unfinished> {
        self.write(async {
            let (admin, imposter) = (self.admin.clone(), self.config()?);
            let (port, fields) = (imposter.port, digest(&imposter.fields));
            let if_match = self.if_match(Subject::Imposter(port))?;
            let work = move || build(&admin.validator(), &imposter);
            let edit = compute(self.body.len(), work).await?;
            let brings_stubs =
                matches!(edit, Edit::Add { .. } | Edit::Replace { .. } | Edit::ReplaceAll(_));
            Ok(Op::Edit { port, validated_for: brings_stubs.then_some(fields), if_match, edit })
        })
        .await
    }

    fn stub_index(&self) -> StubAddress {
        StubAddress::Index(self.param("index").parse().unwrap_or(usize::MAX))
    }

    fn stub_id(&self) -> StubAddress {
        StubAddress::Id(self.param("id").to_owned())
    }
}

/// List an imposter's stubs
#[utoipa::path(get, path = "/imposters/{port}/stubs",
    responses((status = 200, description = "The stubs, in order", body = ref("stubs"))))]
async fn list_stubs(request: AdminRequest) -> Answer {
    let (imposter, viewer) = (request.config()?, Viewer::new(&request, Form::Full));
    compute(views::weight(&imposter, &Activity::default()), move || {
        let mut out = String::from("{\"stubs\":");
        viewer.stubs(&mut out, &imposter, &Activity::default());
        out.push('}');
        Ok(reply::from_compact(out.as_bytes()))
    })
    .await
}

/// Add a stub, at the end or at `index`
#[utoipa::path(post, path = "/imposters/{port}/stubs", request_body = ref("stubInsertion"),
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn add_stub(request: AdminRequest) -> WriteAnswer {
    let body = request.body.clone();
    let insertion = move |validator: &Validator<'_>, imposter: &ImposterConfig| {
        let mut body = parse_body(&body)?;
        let index = take_member(&mut body, "index").map(|index| {
            let index = index.as_u64().filter(|index| *index <= imposter.stubs.len() as u64);
            index.map(|index| index as usize).ok_or_else(bad_insert_index)
        });
        let stub = take_member(&mut body, "stub");
        let stub = stub.ok_or_else(|| Problem::bad_data("must contain 'stub' field"))?;
        let index = index.transpose()?;
        let stub = validator.stub(&imposter.fields, stub, index.unwrap_or(imposter.stubs.len()))?;
        Ok(Edit::Add { index, stub })
    };
    show_edited(&request, &request.edit(insertion).await?).await
}

/// Replace all of an imposter's stubs
#[utoipa::path(put, path = "/imposters/{port}/stubs", request_body = ref("stubs"),
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn replace_stubs(request: AdminRequest) -> WriteAnswer {
    let body = request.body.clone();
    let replacement = move |validator: &Validator<'_>, imposter: &ImposterConfig| {
        Ok(Edit::ReplaceAll(validator.stubs(&imposter.fields, &body)?))
    };
    show_edited(&request, &request.edit(replacement).await?).await
}

/// Show the stub at an index
#[utoipa::path(get, path = "/imposters/{port}/stubs/{index}",
    responses((status = 200, description = "The stub", body = ref("stub"))))]
async fn get_stub(request: AdminRequest) -> Answer {
    let imposter = request.config()?;
    let index = find_stub(&imposter, &request.stub_index())?;
    let mut out = String::new();
    Viewer::new(&request, Form::Full).stub(&mut out, &imposter, index);
    Ok(reply::from_compact(out.as_bytes()))
}

/// Replace the stub at an index
#[utoipa::path(put, path = "/imposters/{port}/stubs/{index}", request_body = ref("stub"),
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn replace_stub(request: AdminRequest) -> WriteAnswer {
    replace(&request, request.stub_index()).await
}

/// Delete the stub at an index
#[utoipa::path(delete, path = "/imposters/{port}/stubs/{index}",
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn delete_stub(request: AdminRequest) -> WriteAnswer {
    remove(&request, request.stub_index()).await
}

/// Show the stub with an id
#[utoipa::path(get, path = "/imposters/{port}/stubs/by-id/{id}",
    responses((status = 200, description = "The stub", body = ref("stub"))))]
async fn get_stub_by_id(request: AdminRequest) -> Answer {
    let imposter = request.config()?;
    let index = find_stub(&imposter, &request.stub_id())?;
    Ok(reply::from_compact(imposter.stubs[index].json.as_bytes()))
}

/// Replace the stub with an id, keeping its place and its response cursor
#[utoipa::path(put, path = "/imposters/{port}/stubs/by-id/{id}", request_body = ref("stub"),
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn replace_stub_by_id(request: AdminRequest) -> WriteAnswer {
    replace(&request, request.stub_id()).await
}

/// Delete the stub with an id
#[utoipa::path(delete, path = "/imposters/{port}/stubs/by-id/{id}",
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn delete_stub_by_id(request: AdminRequest) -> WriteAnswer {
    remove(&request, request.stub_id()).await
}

async fn replace(request: &AdminRequest, at: StubAddress) -> WriteAnswer {
    let body = request.body.clone();
    let replacement = move |validator: &Validator<'_>, imposter: &ImposterConfig| {
        let mut stub = parse_body(&body)?;
        let index = find_stub(imposter, &at)?;
        if let (StubAddress::Id(id), Value::Object(members)) = (&at, &mut stub) {
            members.insert("id".into(), id.as_str().into());
        }
        Ok(Edit::Replace { stub: validator.stub(&imposter.fields, stub, index)?, at })
    };
    show_edited(request, &request.edit(replacement).await?).await
}

async fn remove(request: &AdminRequest, at: StubAddress) -> WriteAnswer {
    let done = request.edit(|_, imposter| find_stub(imposter, &at).map(|_| Edit::Remove { at }));
    show_edited(request, &done.await?).await
}

/// List the stubs of a space
#[utoipa::path(get, path = "/imposters/{port}/spaces/{flow}/stubs",
    responses((status = 200, description = "The space's stubs", body = ref("stubs"))))]
async fn list_space_stubs(request: AdminRequest) -> Answer {
    show_space(&request).await
}

/// Add a stub that only requests of this flow can match
#[utoipa::path(post, path = "/imposters/{port}/spaces/{flow}/stubs", request_body = ref("stub"),
    responses((status = 201, description = "The space's stubs", body = ref("stubs"))))]
async fn add_space_stub(request: AdminRequest) -> WriteAnswer {
    let (body, space) = (request.body.clone(), request.param("flow").to_owned());
    let addition = move |validator: &Validator<'_>, imposter: &ImposterConfig| {
        let mut stub = parse_body(&body)?;
        if stub.get("stub").is_some() {
            return Err(Problem::bad_data("send the stub itself here, not wrapped in 'stub'"));
        }
        if let Value::Object(members) = &mut stub {
            members.insert("space".into(), space.into());
        }
        let stub = validator.stub(&imposter.fields, stub, imposter.stubs.len())?;
        Ok(Edit::Add { stub, index: None })
    };
    let done = request.edit(addition).await?;
    let response = reply::with_status(StatusCode::CREATED, show_space(&request).await?);
    Ok(done.stamp(response, Subject::Imposter(request.port()?)))
}

async fn show_space(request: &AdminRequest) -> Answer {
    let (imposter, space) = (request.config()?, request.param("flow").to_owned());
    off_thread(move || {
        Ok(reply::ok(&json!({ "space": space, "stubs": views::space_stubs(&imposter, &space) })))
    })
    .await
}

/// Remove a space's stubs, recorded requests and scenario states
#[utoipa::path(delete, path = "/imposters/{port}/spaces/{flow}",
    responses((status = 200, description = "The space is empty")))]
async fn tear_down_space(request: AdminRequest) -> WriteAnswer {
    let space = request.param("flow");
    // Taken first, because the space's own stubs declare scenarios too.
    let before = request.imposter();
    let removal = Edit::RemoveSpace(space.to_owned());
    let outcome = request.edit(|_, _| Ok(removal)).await;
    let takes_effect = outcome.as_ref().err().is_none_or(Unfinished::is_accepted);
    let mut response = reply::ok(&json!({ "space": space, "tornDown": true }));
    if takes_effect && let Ok(imposter) = before {
        let partial = journal::clear_flow(&request.admin, &imposter.config, space).await?;
        reply::mark_partial(&mut response, partial);
        super::flows::reset_scenarios(&request.admin.flows, &imposter, space).await?;
    }
    Ok(outcome?.stamp(response, Subject::Imposter(request.port()?)))
}
