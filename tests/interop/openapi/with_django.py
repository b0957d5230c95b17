"""A library's API in Django REST framework, versioned by `Accept`, for `live.py`."""

import os
import threading

import django
from django.conf import settings

settings.configure(
    SECRET_KEY="made up",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    MEDIA_ROOT=os.environ["SCRATCH"] + "/media",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["SCRATCH"] + "/library.db"}},
    MIDDLEWARE=["django.middleware.gzip.GZipMiddleware"],
    INSTALLED_APPS=["rest_framework", "drf_spectacular"],
    REST_FRAMEWORK={
        "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
        "DEFAULT_VERSIONING_CLASS": "rest_framework.versioning.AcceptHeaderVersioning",
        "DEFAULT_VERSION": "1",
        "ALLOWED_VERSIONS": ["1", "2"],
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "UNAUTHENTICATED_USER": None,
    },
    SPECTACULAR_SETTINGS={"COMPONENT_SPLIT_REQUEST": True},
)
django.setup()

from django.core.servers.basehttp import WSGIRequestHandler, WSGIServer
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import FileResponse
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.utils import OpenApiParameter, PolymorphicProxySerializer, extend_schema
from rest_framework import mixins, pagination, routers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.response import Response


class Work(models.Model):
    kind = models.CharField(max_length=8)
    title = models.CharField(max_length=80)
    pages = models.IntegerField(null=True)
    minutes = models.IntegerField(null=True)
    cover = models.FileField()
    revision = models.IntegerField(default=1)
    added_in_version = models.CharField(max_length=1)

    class Meta:
        app_label = "library"


def serializer(name, *fields):
    meta = type("Meta", (), {"model": Work, "fields": ["id", *fields]})
    return type(name, (serializers.ModelSerializer,), {"Meta": meta})


KINDS = {"book": serializer("Book", "kind", "title", "pages"), "film": serializer("Film", "kind", "title", "minutes")}
AnyWork = PolymorphicProxySerializer("AnyWork", KINDS, resource_type_field_name="kind")
Title, Cover = serializer("Title", "title"), serializer("Cover", "cover")


class Pages(pagination.CursorPagination):
    page_size = 2
    ordering = "id"


class Works(mixins.ListModelMixin, viewsets.GenericViewSet):
    queryset = Work.objects.all()
    serializer_class = Title
    pagination_class = Pages

    @extend_schema(request=AnyWork, responses={201: AnyWork})
    def create(self, request):
        work = KINDS[request.data["kind"]](data=request.data)
        work.is_valid(raise_exception=True)
        work.save(added_in_version=request.version)
        return Response(work.data, 201)

    def retrieve(self, request, pk):
        work = self.get_object()
        return Response(Title(work).data, headers={"ETag": f'"r{work.revision}"'})

    @extend_schema(parameters=[OpenApiParameter("If-Match", str, "header", required=True)])
    def partial_update(self, request, pk):
        work = self.get_object()
        if request.headers["If-Match"] != f'"r{work.revision}"':
            return Response(status=412)
        return self.change(Title(work, request.data, partial=True))

    @extend_schema(request=Cover, responses=Title)
    @action(detail=True, methods=["put"])
    def cover(self, request, pk):
        return self.change(Cover(self.get_object(), request.data))

    @extend_schema(responses={(200, "image/png"): bytes})
    @cover.mapping.get
    def download(self, request, pk):
        return FileResponse(self.get_object().cover.open())

    def change(self, change):
        change.is_valid(raise_exception=True)
        return Response(Title(change.save(revision=change.instance.revision + 1)).data)


router = routers.SimpleRouter()
router.register("works", Works)
urlpatterns = router.urls


def document():
    return SchemaGenerator(api_version="2").get_schema(public=True)


def serve(listener):
    with connection.schema_editor() as editor:
        editor.create_model(Work)
    server = WSGIServer(listener.getsockname(), WSGIRequestHandler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    server.server_name, server.server_port = listener.getsockname()
    server.setup_environ()
    server.set_app(get_wsgi_application())
    threading.Thread(target=server.serve_forever, daemon=True).start()
