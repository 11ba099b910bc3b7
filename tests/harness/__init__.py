"""What the tests of both tiers are written with."""
