"""From batches of records to text: placeholders, tables and lists of fields."""
