# The RSpec adapter, which RSpec loads by SPEC_OPTS.

require_relative "testfence_protocol"

module Testfence
  # An Exception, so that neither a `rescue` nor `pending` takes it for the example's own.
  class Leak < Exception
    def self.without_backtrace(message)
      new(message).tap { |leak| leak.set_backtrace([]) }
    end
  end

  def self.rspec_name(metadata)
    "#{metadata[:rerun_file_path].to_s.b.delete_prefix("./")} > #{metadata[:full_description].to_s.b}"
  end

  module Example
    private

    def start(*)
      Testfence.attempt do
        # An example with no description gets one only once it has run.
        place = " (line #{metadata[:line_number]})" if metadata[:description].to_s.empty?
        Testfence.begin_span("begin", "#{Testfence.rspec_name(metadata).rstrip}#{place}")
      end
      super
    end

    def finish(*)
      Testfence.attempt do
        if (message = Testfence.end_span(skipped? ? "skip" : "end"))
          execution_result.pending_message = nil
          metadata[:pending] = metadata[:skip] = false
          set_exception(Leak.without_backtrace(message))
        end
      end
      super
    end
  end

  module Group
    %i[before after].each do |position|
      define_method(:"run_#{position}_context_hooks") do |*given|
        # RSpec also calls these for each example, whose own class stands in for a group.
        return super(*given) if singleton_class?

        Testfence.attempt { Testfence.begin_span("setup", "#{Testfence.rspec_name(metadata)} <#{position}(:context)>") }
        begin
          super(*given)
        ensure
          Testfence.attempt do
            if (message = Testfence.end_span("end"))
              leak = Leak.without_backtrace(message)
              RSpec.configuration.reporter.notify_non_example_exception(leak, "A context hook leaked.")
            end
          end
        end
      end
    end
  end
end

Testfence.runner = "RSpec"
Testfence.attempt do
  rest = ENV.fetch("SPEC_OPTS", "").sub(%r{--require=\S*/ruby/testfence_rspec\.rb ?}, "")
  ENV["SPEC_OPTS"] = (rest unless rest.empty?)
  Testfence.hide_from_coverage

  unless %i[start finish].all? { |name| RSpec::Core::Example.private_method_defined?(name) }
    raise NotImplementedError, "the adapter does not know this version"
  end

  RSpec.configuration.backtrace_exclusion_patterns << Regexp.new(Regexp.escape(Testfence::FOLDER))
  RSpec::Core::Example.prepend(Testfence::Example)
  RSpec::Core::ExampleGroup.singleton_class.prepend(Testfence::Group)
  Testfence.prepare_for_tests
end
