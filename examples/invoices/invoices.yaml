kind: workflow
name: invoices
description: Turns an invoice into a row, and says what does not add up.

inputs:
  document: {type: file}

steps:
  - id: read
    type: extract-text
    file: "{{ inputs.document }}"

  - id: extract
    type: llm
    completion_params: {temperature: 0}
    system: Copy this invoice's fields as they are printed. Do not calculate or correct anything.
    prompt: "{{ read.text }}"
    schema:
      type: object
      required: [vendor, number, date, currency, lines, subtotal, tax, total]
      properties:
        vendor: {type: string}
        number: {type: string, minLength: 1}
        date: {type: string, pattern: '^\d{4}-\d{2}-\d{2}$'}
        currency: {type: string, pattern: "^[A-Z]{3}$"}
        lines:
          type: array
          minItems: 1
          items:
            type: object
            required: [item, quantity, price, amount]
            properties:
              item: {type: string}
              quantity: {type: number}
              price: {type: number}
              amount: {type: number}
        subtotal: {type: number}
        tax: {type: number}
        total: {type: number}

  # The model copies, and code does the sums.
  - id: verify
    type: code
    language: javascript
    variables: {invoice: "{{ extract.data }}", text: "{{ read.text }}"}
    code: |
      function main({invoice, text}) {
        const {number, lines, subtotal, tax, total} = invoice;
        const problems = [];
        const compare = (name, printed, computed) => {
          if (Math.abs(printed - computed) > 0.0051) // more than rounding to a cent
            problems.push(`${name} is ${printed.toFixed(2)}, but should be ${computed.toFixed(2)}`);
        };
        for (const line of lines) compare(line.item, line.amount, line.quantity * line.price);
        compare("the subtotal", subtotal, lines.reduce((sum, line) => sum + line.amount, 0));
        compare("the total", total, subtotal + tax);
        // A model may make a field up, or put a wrong total right.
        if (!text.includes(number)) problems.push(`the document lacks the number ${number}`);
        const amounts = (text.replaceAll(",", "").match(/\d+(\.\d+)?/g) ?? []).map(Number);
        if (!amounts.includes(Math.abs(total))) problems.push(`the document lacks the total ${total.toFixed(2)}`);
        return {valid: problems.length === 0, problems};
      }
    outputs:
      valid: {type: boolean}
      problems: {type: "array[string]"}

outputs:
  vendor: "{{ extract.data.vendor }}"
  number: "{{ extract.data.number }}"
  date: "{{ extract.data.date }}"
  currency: "{{ extract.data.currency }}"
  total: "{{ extract.data.total }}"
  valid: "{{ verify.valid }}"
  problems: "{{ verify.problems }}"
