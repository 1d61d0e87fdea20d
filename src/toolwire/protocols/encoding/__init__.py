"""What every protocol uses to turn a request into a wire body."""
