kind: agent
name: desk
sole: You are Mira.
tools: [calculater]
skills: [refunds]
history_window: many
deep_research: true
