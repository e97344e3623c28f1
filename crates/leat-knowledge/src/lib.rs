//! Knowledge bases: indexing and search.
