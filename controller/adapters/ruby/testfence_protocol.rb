# What the Ruby adapters share: the messages to the controller, and stepping aside after an error.

module Testfence
  FOLDER = "#{__dir__}/".freeze
  # Tests are named by paths from here, wherever one goes later.
  START = Dir.pwd.b.freeze

  # Taken now, before a stub or FakeFS can replace them.
  OPEN = IO.method(:sysopen)
  WRAP = IO.method(:for_fd)
  EXPAND = File.method(:absolute_path)
  READ_LINK = File.method(:readlink)
  READ_WRITE = File::RDWR

  # Up to 3.2, Ruby runs a new Thread on the system's thread of one that has just ended.
  REUSES_THREADS = RUBY_VERSION.start_with?("2.", "3.0.", "3.1.", "3.2.")

  # For each Thread that has spans open, one object for each of them, the innermost last.
  @spans = {}.compare_by_identity
  # The span in which each of the system's threads was first used.
  @first_spans = {}
  @is_prepared = false
  @has_stepped_aside = false

  class << self
    # The runner's name, for an error's message.
    attr_accessor :runner

    # Runs a step of the adapter. After an error it does no more, and the suite goes on as if it were not there.
    def attempt
      @has_stepped_aside ? end_own_spans : yield
    rescue StandardError, ScriptError => error
      step_aside(error)
    end

    # To be called once it is clear that this process has a runner.
    def prepare_for_tests
      return if @is_prepared

      @is_prepared = true
      say("suite/#{START}")
      TracePoint.trace(:thread_begin) { attempt { note_new_thread } } if RUBY_ENGINE == "ruby"
    end

    # The project's helper may have been loaded first, and have started to count the adapter's files.
    def hide_from_coverage
      Coverage.singleton_class.prepend(Uncounted) if $LOADED_FEATURES.any?(%r{/coverage\.(so|bundle)\z})
    end

    def name_in_file(file, name)
      return name.b unless file

      "#{EXPAND.call(file.b, START).b.delete_prefix("#{START}/")} > #{name.b}"
    end

    # The file and the line that define a test's method, if it has them.
    def location_of(test, method)
      test.class.instance_method(method).source_location&.first(2) if test.class.method_defined?(method)
    end

    # A leak's failure points to the test itself.
    def backtrace_of(test, method)
      [(location_of(test, method) || ["unknown", 0]).join(":")]
    end

    def begin_span(verb, name)
      say("#{verb}/#{name}")
      (@spans[Thread.current] ||= []).push(Object.new)
    end

    # Ends this thread's innermost span. Returns the failure's message, if it has leaked.
    def end_span(verb)
      spans = @spans[Thread.current] or return
      spans.pop
      @spans.delete(Thread.current) if spans.empty?
      say(verb)
    end

    def say(message)
      answer = WRAP.call(OPEN.call("/dev/null/testfence/#{message.b.delete("\0")}", READ_WRITE))
      text = answer.binmode.read.force_encoding("UTF-8")
      answer.close
      text.partition("\n").last.chomp
    rescue SystemCallError
      nil
    end

    private

    # The controller goes by the span in which a thread was made. This tells it where that would mislead.
    def note_new_thread
      running = @spans.values
      # With tests side by side, any of them may have made it.
      say("bind:nobody") if reuses_thread_of_another?(running.dig(0, -1)) || running.size > 1
    end

    def reuses_thread_of_another?(span)
      id = system_thread_id if REUSES_THREADS
      return false unless id

      # With no span open, the Thread may be from a test that ended before it got to run.
      return span.nil? || !span.equal?(@first_spans[id]) if @first_spans.key?(id)

      @first_spans[id] = span
      false
    end

    # Before 3.1, Ruby does not tell, and only Linux does.
    def system_thread_id
      Thread.current.respond_to?(:native_thread_id) ? Thread.current.native_thread_id : READ_LINK.call("/proc/thread-self")
    rescue SystemCallError
      nil
    end

    # A span that stayed open would be named for every later leak.
    def end_own_spans
      end_span("end") while @spans.key?(Thread.current)
    end

    def step_aside(error)
      return if @has_stepped_aside

      @has_stepped_aside = true
      end_own_spans
      say("error/#{runner}: #{error.class}: #{error.message.b[0, 1000]}")
      nil
    rescue StandardError
      nil
    end
  end

  module Uncounted
    def result(*)
      without_adapters(super)
    end

    def peek_result(*)
      without_adapters(super)
    end

    private

    def without_adapters(files)
      others = files.reject { |path, _| path.start_with?(FOLDER) }
      files.frozen? ? others.freeze : others
    end
  end
end
