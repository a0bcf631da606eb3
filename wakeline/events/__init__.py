"""The log on NATS JetStream: the envelope, its subjects, and how to write and read them."""
