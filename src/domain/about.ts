import * as Schema from "effect/Schema"

/**
 * A field with the words that the API's reference gives for it. They are put on the field, because on its schema they
 * would take the place of the expected type in a refusal.
 */
export function about<Field extends Schema.Schema.All>(
  description: string,
  field: Field,
): Schema.propertySignature<Field>
export function about<Field extends Schema.PropertySignature.All>(description: string, field: Field): Field
export function about(description: string, field: Schema.Schema.All | Schema.PropertySignature.All): unknown {
  return (Schema.isPropertySignature(field) ? field : Schema.propertySignature(field)).annotations({ description })
}
