"""What a host may import."""
