# The RSpec adapter, which RSpec loads by SPEC_OPTS.

module Testfence
  # An Exception, so that neither a `rescue` nor `pending` takes it for the example's own.
  class Leak < Exception; end

  # Taken now, before a stub or FakeFS can replace it.
  OPEN = IO.method(:sysopen)
  WRAP = IO.method(:for_fd)
  READ_WRITE = File::RDWR

  # Returns the failure to raise, if there is one.
  def self.say(message)
    answer = WRAP.call(OPEN.call("/dev/null/testfence/#{message.scrub.delete("\0")}", READ_WRITE))
    text = answer.read.force_encoding("UTF-8")
    answer.close
    Leak.new(text.partition("\n").last.chomp).tap { |leak| leak.set_backtrace([]) }
  rescue SystemCallError
    nil
  end

  def self.name_of(metadata)
    "#{metadata[:rerun_file_path].to_s.delete_prefix("./")} > #{metadata[:full_description]}"
  end

  module Example
    private

    def start(*)
      # An example with no description gets one only once it has run.
      place = " (line #{metadata[:line_number]})" if metadata[:description].to_s.empty?
      Testfence.say("begin/#{Testfence.name_of(metadata).rstrip}#{place}")
      super
    end

    def finish(*)
      if (leak = Testfence.say(skipped? ? "skip" : "end"))
        execution_result.pending_message = nil
        metadata[:pending] = metadata[:skip] = false
        set_exception(leak)
      end
      super
    end
  end

  module Group
    %i[before after].each do |position|
      define_method(:"run_#{position}_context_hooks") do |*given|
        # RSpec also calls these for each example, whose own class stands in for a group.
        return super(*given) if singleton_class?

        Testfence.say("setup/#{Testfence.name_of(metadata)} <#{position}(:context)>")
        begin
          super(*given)
        ensure
          leak = Testfence.say("end")
          RSpec.configuration.reporter.notify_non_example_exception(leak, "A context hook leaked.") if leak
        end
      end
    end
  end
end

rest = ENV.fetch("SPEC_OPTS", "").sub(%r{--require=\S*/rspec/testfence\.rb ?}, "")
ENV["SPEC_OPTS"] = (rest unless rest.empty?)

if %i[start finish].all? { |name| RSpec::Core::Example.private_method_defined?(name) }
  RSpec::Core::Example.prepend(Testfence::Example)
  RSpec::Core::ExampleGroup.singleton_class.prepend(Testfence::Group)
end
