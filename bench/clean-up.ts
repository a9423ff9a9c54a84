const steps: Array<() => unknown> = []

/** Registers a step for the end of the current section, or for an interrupt. The last one registered runs first. */
export const onCleanUp = (step: () => unknown): void => void steps.push(step)

let cleaning = Promise.resolve()

export const cleanUp = (): Promise<void> => {
  cleaning = cleaning.then(async () => {
    for (let step = steps.pop(); step !== undefined; step = steps.pop()) {
      await Promise.resolve().then(step).catch(console.error)
    }
  })
  return cleaning
}
