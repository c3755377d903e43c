"""From records to text: filling, formats, inert values and explanations."""
