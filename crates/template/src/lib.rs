//! Go's templates and regular expressions.
