type: object
properties:
  intent: {enum: [question, order, history, person, greeting]}
  order: {type: string, description: "Such as A-1042, or empty."}
  search: {type: string}
required: [intent, order, search]
