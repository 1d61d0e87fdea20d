"""What every protocol uses to turn a reply into events."""
