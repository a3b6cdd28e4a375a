# The test-unit adapter.

module Testfence
  module TestUnitAdapter
    # The message of each test that has leaked, by its class and its name, so that it fails on a retry too.
    @leaks = {}

    class << self
      def install(base)
        unless base.private_method_defined?(:run_teardown) && base.method_defined?(:problem_occurred)
          raise NotImplementedError, "the adapter does not know this version"
        end

        Hooks.around(base, :run, before: method(:start))
        # This is called however the test ends, and before the test's result is shown.
        Hooks.around(base.instance_method(:run_teardown).owner, :run_teardown, after: proc { |test| finish(test) })
        Testfence.prepare_for_tests
      end

      # Names a class's `startup` and `shutdown`. The block gives the suite that a receiver works for.
      def install_for_classes(owner)
        %w[startup shutdown].each do |step|
          before = proc { |receiver| start_shared(yield(receiver).test_case, step) }
          after = proc { |receiver| Testfence.end_span("end") if yield(receiver).test_case }
          Hooks.around(owner, :"run_#{step}", before: before, after: after)
        end
      end

      private

      def start(test)
        file, = Testfence.location_of(test, test.method_name)
        Testfence.begin_span("begin", Testfence.name_in_file(file, "#{test.class.name.to_s.b}##{test.local_name.b}"))
      end

      def finish(test)
        key = [test.class, test.local_name]
        was_omitted = test.interrupted? && test.passed?
        message = Testfence.end_span(was_omitted ? "skip" : "end") || @leaks[key]
        return unless message

        @leaks[key] = message
        test.problem_occurred
        test.add_failure(message, Testfence.backtrace_of(test, test.method_name))
      end

      def start_shared(test_case, step)
        return unless test_case

        file, = test_case.method(step).source_location if test_case.respond_to?(step)
        Testfence.begin_span("setup", Testfence.name_in_file(file, "#{test_case.name.to_s.b} <#{step}>"))
      end
    end
  end

  Hooks.once_defined("Test::Unit::TestCase", :run) { |base| TestUnitAdapter.install(base) }
  # Later versions have moved these steps from the suite to a class of their own.
  Hooks.once_defined("Test::Unit::TestSuite", :run_startup) do |suite|
    TestUnitAdapter.install_for_classes(suite, &:itself)
  end
  Hooks.once_defined("Test::Unit::TestSuiteRunner", :run_startup) do |runner|
    TestUnitAdapter.install_for_classes(runner) { |receiver| receiver.instance_variable_get(:@test_suite) }
  end
end
