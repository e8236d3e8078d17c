"""Facts and sentences, derived from the stored tables, that several parts of a report share."""
