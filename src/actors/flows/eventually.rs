//! An answer that is usually there at once.

use std::future::{IntoFuture, Ready, ready};

use futures_util::future::{BoxFuture, Either};

use crate::model::Problem;

/// A lone node or a local owner answers `Now`, with no task switch. Either kind can be awaited, on
/// any executor.
#[must_use]
pub enum Eventually<T> {
    Now(Result<T, Problem>),
    Later(BoxFuture<'static, Result<T, Problem>>),
}

impl<T: Send + 'static> Eventually<T> {
    pub(super) fn later(future: impl Future<Output = Result<T, Problem>> + Send + 'static) -> Self {
        Self::Later(Box::pin(future))
    }

    pub(super) fn map<U: Send + 'static>(
        self,
        finish: impl FnOnce(Result<T, Problem>) -> Result<U, Problem> + Send + 'static,
    ) -> Eventually<U> {
        match self {
            Self::Now(result) => Eventually::Now(finish(result)),
            Self::Later(future) => Eventually::later(async move { finish(future.await) }),
        }
    }
}

impl<T> IntoFuture for Eventually<T> {
    type Output = Result<T, Problem>;
    type IntoFuture = Either<Ready<Self::Output>, BoxFuture<'static, Self::Output>>;

    fn into_future(self) -> Self::IntoFuture {
        match self {
            Self::Now(result) => Either::Left(ready(result)),
            Self::Later(future) => Either::Right(future),
        }
    }
}
