"""The version of knnexp."""

VERSION = "0.3.0"
