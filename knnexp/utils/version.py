"""The version of knnexp."""

VERSION = "0.2.0"
