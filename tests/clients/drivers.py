"""Each client as its own documentation uses it.

A driver takes the server's address and a microphone, and calls `heard` with each final transcript. The microphone ends
once the last sentence has been heard. Whatever the client reports as an error is raised.
"""

import asyncio

RATE = 24_000


async def openai_agents(address, microphone, heard):
    from agents import set_tracing_disabled
    from agents.voice import OpenAISTTModel, StreamedAudioInput, STTModelSettings
    from openai import AsyncOpenAI

    set_tracing_disabled(True)  # traces would go to OpenAI
    client = AsyncOpenAI(base_url=f"http://{address}/v1", api_key="none")
    audio = StreamedAudioInput()
    model = OpenAISTTModel("gpt-4o-transcribe", client)
    session = await model.create_session(audio, STTModelSettings(language="en"), False, False)

    async def speak():
        async for block in microphone:
            await audio.add_audio(block)
        await audio.add_audio(None)

    async def listen():
        async for text in session.transcribe_turns():
            heard(text)

    await asyncio.gather(speak(), listen())


async def livekit_with_its_own_turns(address, microphone, heard):
    from livekit.plugins import silero

    await _livekit(address, microphone, heard, model="gpt-realtime-whisper", vad=silero.VAD.load())


async def livekit_with_the_servers_turns(address, microphone, heard):
    await _livekit(address, microphone, heard, model="gpt-4o-transcribe", use_realtime=True)


async def _livekit(address, microphone, heard, **options):
    from livekit import rtc
    from livekit.agents import APIConnectOptions, stt
    from livekit.agents.utils import http_context
    from livekit.plugins import openai

    async with http_context.open():
        recogniser = openai.STT(base_url=f"http://{address}/v1", api_key="none", **options)
        stream = recogniser.stream(conn_options=APIConnectOptions(max_retry=0))  # a new session would hide a lost one

        async def speak():
            async for block in microphone:
                stream.push_frame(rtc.AudioFrame(block.tobytes(), RATE, 1, len(block)))
            await stream.aclose()

        async def listen():
            async for event in stream:
                if event.type == stt.SpeechEventType.FINAL_TRANSCRIPT:
                    heard(event.alternatives[0].text)

        await asyncio.gather(speak(), listen())
        await recogniser.aclose()


async def pipecat(address, microphone, heard):
    from pipecat.audio.utils import create_stream_resampler
    from pipecat.audio.vad.silero import SileroVADAnalyzer
    from pipecat.audio.vad.vad_analyzer import VADParams
    from pipecat.frames.frames import EndFrame, InputAudioRawFrame, TranscriptionFrame
    from pipecat.pipeline.pipeline import Pipeline
    from pipecat.pipeline.worker import PipelineParams, PipelineWorker
    from pipecat.processors.audio.vad_processor import VADProcessor
    from pipecat.processors.frame_processor import FrameProcessor
    from pipecat.services.openai.stt import OpenAIRealtimeSTTService
    from pipecat.workers.runner import WorkerRunner

    class Transcripts(FrameProcessor):
        async def process_frame(self, frame, direction):
            await super().process_frame(frame, direction)
            if isinstance(frame, TranscriptionFrame):
                heard(frame.text)
            await self.push_frame(frame, direction)

    service = OpenAIRealtimeSTTService(api_key="none", base_url=f"ws://{address}/v1/realtime")
    patient = VADParams(
        stop_secs=0.8
    )  # by default it ends a turn at any breath, and leaves the rest to a turn detector
    pipeline = Pipeline([VADProcessor(vad_analyzer=SileroVADAnalyzer(params=patient)), service, Transcripts()])
    worker = PipelineWorker(pipeline, params=PipelineParams(audio_in_sample_rate=16_000), cancel_on_idle_timeout=False)
    started, connections, errors = asyncio.Event(), [], []
    service.add_event_handler("on_connected", connections.append)
    worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
    worker.add_event_handler("on_pipeline_error", lambda _, frame: errors.append(frame.error))

    async def speak():
        await started.wait()
        resampler = create_stream_resampler()  # its speech detector takes 16 kHz
        async for block in microphone:
            assert not errors
            if samples := await resampler.resample(block.tobytes(), RATE, 16_000):
                await worker.queue_frame(InputAudioRawFrame(samples, 16_000, 1))
        await worker.queue_frame(EndFrame())

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await asyncio.gather(runner.run(), speak())
    assert (errors, len(connections)) == ([], 1)  # it connects again, unasked, when it loses a session
