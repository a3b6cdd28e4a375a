# The minitest adapter. Every way to run a test ends in Minitest::Test#run, also on a pool's thread or in a fork.

module Testfence
  module MinitestAdapter
    # The message of each test that has leaked, by its class and its name, so that it fails on a retry too.
    @leaks = {}

    class << self
      def install(base)
        raise NotImplementedError, "the adapter does not know this version" unless base.method_defined?(:skipped?)

        Hooks.around(base, :run, before: method(:start), after: method(:finish))
        Testfence.prepare_for_tests
      end

      private

      def start(test)
        file, = Testfence.location_of(test, test.name.to_s)
        Testfence.begin_span("begin", Testfence.name_in_file(file, "#{test.class.name.to_s.b}##{test.name.to_s.b}"))
      end

      # The result is nil if an interrupt or an `exit` has ended the test.
      def finish(test, result)
        key = [test.class, test.name]
        message = Testfence.end_span(result&.skipped? ? "skip" : "end") || @leaks[key]
        return unless message && result

        @leaks[key] = message
        failure = ::Minitest::Assertion.new(message)
        failure.set_backtrace(Testfence.backtrace_of(test, test.name.to_s))
        # The first failure decides how the test is counted.
        result.failures.reject! { |other| other.is_a?(::Minitest::Skip) }
        result.failures.unshift(failure)
      end
    end
  end

  Hooks.once_defined("Minitest::Test", :run) { |base| MinitestAdapter.install(base) }
end
