"""Graft builds no Java."""

JDK_BUILD_TEMPLATE = ""
