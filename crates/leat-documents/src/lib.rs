//! The text of documents, in reading order.
