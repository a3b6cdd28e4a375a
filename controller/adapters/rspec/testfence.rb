# The RSpec adapter, which RSpec loads by SPEC_OPTS.

module Testfence
  # An Exception, so that neither a `rescue` nor `pending` takes it for the example's own.
  class Leak < Exception; end

  # Taken now, before a stub or FakeFS can replace it.
  OPEN = IO.method(:sysopen)
  WRAP = IO.method(:for_fd)
  READ_WRITE = File::RDWR

  # One object for each span that is open, the innermost last.
  @spans = []
  # The span in which each of the system's threads was first used.
  @first_spans = {}
  @has_stepped_aside = false

  class << self
    # Runs a step of the adapter. After an error it does no more, and the suite goes on as if it were not there.
    def attempt
      yield unless @has_stepped_aside
    rescue StandardError, ScriptError => error
      step_aside(error)
    end

    # Examples are named by paths from here, wherever a test goes later.
    def note_suite
      say("suite/#{Dir.pwd}")
    end

    def begin_span(verb, metadata, suffix)
      file, description = metadata[:rerun_file_path].to_s.b, metadata[:full_description].to_s.b
      description = description.rstrip if verb == "begin"
      say("#{verb}/#{file.delete_prefix("./")} > #{description}#{suffix}")
      @spans.push(Object.new)
    end

    # Returns the failure to raise, if there is one.
    def end_span(verb)
      @spans.pop
      say(verb)
    end

    # Up to 3.2, Ruby runs a new Thread on the system's thread of one that has just ended. The controller goes by the
    # span in which that was made, which then says nothing of whose work this is.
    def note_new_thread
      id = Thread.current.native_thread_id
      span = @spans.last
      if !@first_spans.key?(id)
        @first_spans[id] = span
      # With no span open, the Thread may be from an example that ended before it got to run.
      elsif span.nil? || !span.equal?(@first_spans[id])
        say("bind:nobody")
      end
    end

    private

    def say(message)
      answer = WRAP.call(OPEN.call("/dev/null/testfence/#{message.b.delete("\0")}", READ_WRITE))
      text = answer.binmode.read.force_encoding("UTF-8")
      answer.close
      Leak.new(text.partition("\n").last.chomp).tap { |leak| leak.set_backtrace([]) }
    rescue SystemCallError
      nil
    end

    def step_aside(error)
      @has_stepped_aside = true
      # A span that stayed open would be named for every later leak.
      end_span("end") until @spans.empty?
      say("error/RSpec: #{error.class}: #{error.message.b[0, 1000]}")
      nil
    rescue StandardError
      nil
    end
  end

  module Example
    private

    def start(*)
      Testfence.attempt do
        # An example with no description gets one only once it has run.
        place = " (line #{metadata[:line_number]})" if metadata[:description].to_s.empty?
        Testfence.begin_span("begin", metadata, place)
      end
      super
    end

    def finish(*)
      Testfence.attempt do
        if (leak = Testfence.end_span(skipped? ? "skip" : "end"))
          execution_result.pending_message = nil
          metadata[:pending] = metadata[:skip] = false
          set_exception(leak)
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

        Testfence.attempt { Testfence.begin_span("setup", metadata, " <#{position}(:context)>") }
        begin
          super(*given)
        ensure
          Testfence.attempt do
            leak = Testfence.end_span("end")
            RSpec.configuration.reporter.notify_non_example_exception(leak, "A context hook leaked.") if leak
          end
        end
      end
    end
  end

  # RSpec loads the project's helper first, so coverage may be counting this file.
  module Uncounted
    def result(*)
      without_adapter(super)
    end

    def peek_result(*)
      without_adapter(super)
    end

    private

    def without_adapter(files)
      others = files.reject { |path, _| path == __FILE__ }
      files.frozen? ? others.freeze : others
    end
  end
end

Testfence.attempt do
  rest = ENV.fetch("SPEC_OPTS", "").sub(%r{--require=\S*/rspec/testfence\.rb ?}, "")
  ENV["SPEC_OPTS"] = (rest unless rest.empty?)
  Coverage.singleton_class.prepend(Testfence::Uncounted) if $LOADED_FEATURES.any?(%r{/coverage\.(so|bundle)\z})

  unless %i[start finish].all? { |name| RSpec::Core::Example.private_method_defined?(name) }
    raise NotImplementedError, "the adapter does not know this version"
  end

  Testfence.note_suite
  RSpec.configuration.backtrace_exclusion_patterns << Regexp.new(Regexp.escape(__FILE__))
  RSpec::Core::Example.prepend(Testfence::Example)
  RSpec::Core::ExampleGroup.singleton_class.prepend(Testfence::Group)
  if RUBY_ENGINE == "ruby" && RUBY_VERSION.start_with?("3.1.", "3.2.")
    TracePoint.trace(:thread_begin) { Testfence.attempt { Testfence.note_new_thread } }
  end
end
