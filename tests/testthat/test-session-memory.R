test_that("a thousand mixed calls, with errors among them, leave nothing behind", {
  skip_on_cran()
  skip_without_hooks()
  skip_if_not_installed("Matrix")
  for (device in available_devices()) {
    held <- helper_in_new_process("holdings_around_calls", device)
    counts <- setdiff(names(held$before), c("objects", "words"))
    expect_identical(held$mixed[counts], held$before[counts], label = device)

    # cli leaves a few symbols for each message, and R never frees a symbol. That is under
    # 10 words for each of the 200 errors.
    expect_lt(held$mixed[["words"]] - held$before[["words"]], 200 * 10, label = device)
    # Each kind of call runs 20 times, so one that kept a single object would show.
    expect_lt(held$sound[["objects"]] - held$mixed[["objects"]], 20, label = device)
  }
})
