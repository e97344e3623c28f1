kind: chatflow
name: syntax
answer: Note: this needs quotes
